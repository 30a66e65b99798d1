#ifndef MPITRACE_THREAD_H
#define MPITRACE_THREAD_H

#include "thread_level.h"

void mt_watch_threads(void);
struct mt_thread *mt_enter_first_or_nested(const struct call *c, const word *a, uint64_t frame);
void *mt_grow_scratch(struct mt_thread *t, size_t size);

#endif
