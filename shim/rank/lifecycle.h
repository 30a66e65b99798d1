#ifndef MPITRACE_LIFECYCLE_H
#define MPITRACE_LIFECYCLE_H

#include "rank.h"

void mt_watch_process(void);
void mt_before_lifecycle_call(const struct call *c, const word *a);
void mt_after_lifecycle_call(const struct call *c, const word *a);

#endif
