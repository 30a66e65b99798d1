#ifndef MPITRACE_ACCESSES_H
#define MPITRACE_ACCESSES_H

#include "window.h"

/* All under --check only. The key is equal for calls that differ only in their displacement. */
void mt_log_access(struct window *w, const struct call *c, const word *a, const struct mt_slot *slot, uint64_t key);
void mt_complete_accesses(struct window *w, const struct call *c, const word *a); /* before a call on the window */
void mt_count_exposures(struct window *w, const struct call *c, const word *a);   /* after one */
void mt_follow_order(const struct call *c, const word *a, int result);            /* after any call */
void mt_free_access_log(struct window *w);

#endif
