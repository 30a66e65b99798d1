#ifndef MPITRACE_LEAKS_H
#define MPITRACE_LEAKS_H

#include "rank.h"

/* These surround each rare call. The first returns the handle that the call is to free, if any.
 * Site zero stands for the library's own call. */
word mt_leaks_before(const struct call *c, const word *a);
void mt_leaks_after(const struct call *c, const word *a, word site, int result, word freed_handle);

#endif
