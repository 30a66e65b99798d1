#ifndef MPITRACE_WINDOWS_H
#define MPITRACE_WINDOWS_H

#include "reach.h"

/* Around each call on a window but the accesses, and MPI_Finalize. */
struct window *mt_windows_before(const struct call *c, const word *a, word site);
void mt_windows_after(const struct call *c, const word *a, word site, int result, struct window *w);

void mt_windows_follow(const struct call *c, const word *a, int result);              /* after any call, under --check */
void mt_windows_miss(const struct mt_thread *t, const struct call *c, const word *a); /* a call inside another */

#endif
