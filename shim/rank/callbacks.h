#ifndef MPITRACE_CALLBACKS_H
#define MPITRACE_CALLBACKS_H

#include "rank.h"

typedef int call_maker(const struct call *c, void *next, word *a);

/* Make a call that is not recorded. A callback's bookkeeping calls go through the last argument. */
int mt_call_unrecorded(const struct call *c, void *next, word site, word *a, call_maker *keep_books);
int mt_wait_unrecorded(const struct call *c, void *next, word site, word *a);

#endif
