#ifndef MPITRACE_ARGUMENTS_H
#define MPITRACE_ARGUMENTS_H

#include "rank.h"

void mt_arguments_on_miss(const struct call *c, const word *a, word site); /* before the call is described */

#endif
