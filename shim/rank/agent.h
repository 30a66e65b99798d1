#ifndef MPITRACE_AGENT_H
#define MPITRACE_AGENT_H

#include "rank.h"

const char *mt_configure_agent(const struct preload *preload);
const char *mt_connect_agent(void);
bool mt_tell_agent(char request);
void mt_await_flush(void);
bool mt_ask_for_flush(void); /* safe in a signal handler, since it starts no other agent */
bool mt_catches_crashes(void);
bool mt_wants_checks(void);
bool mt_exits_on_stall(void);
void mt_close_agent_fds(void);

#endif
