#ifndef MPITRACE_USAGE_H
#define MPITRACE_USAGE_H

#include "rank.h"

void mt_usage_before(const struct call *c, const word *a, word site); /* each rare call */
void mt_usage_after(const struct call *c, const word *a, word site, int result);
void mt_note_unseen_wait(void);

#endif
