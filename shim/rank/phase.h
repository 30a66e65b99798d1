#ifndef MPITRACE_PHASE_H
#define MPITRACE_PHASE_H

#include "forbid.h"

bool mt_is_out_of_phase(const struct checked *k);
void mt_advance_phase(const struct call *c); /* after a call that starts or ends MPI has succeeded */

#endif
