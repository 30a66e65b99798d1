#ifndef MPITRACE_ARGUMENTS_H
#define MPITRACE_ARGUMENTS_H

#include "forbid.h"

void mt_arguments_on_miss(const struct call *c, const word *a, word site); /* before the call is described */
bool mt_has_null_result(const struct checked *k);

#endif
