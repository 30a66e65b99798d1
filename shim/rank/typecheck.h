#ifndef MPITRACE_TYPECHECK_H
#define MPITRACE_TYPECHECK_H

#include "describe.h"

void mt_types_on_miss(struct description *d, const struct call *c, const word *a); /* once the call is described */

#endif
