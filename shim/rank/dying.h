#ifndef MPITRACE_DYING_H
#define MPITRACE_DYING_H

#include "rank.h"

void mt_watch_signals(const struct preload *preload);

/* Keeps a clean exit from overtaking a thread that has crashed and still waits for the agent. */
void mt_yield_to_crash(void);

/* Waits for the agent's last write, in which the caller's stack is that of the rank's end. */
void mt_await_flush_with_stack(void);

#endif
