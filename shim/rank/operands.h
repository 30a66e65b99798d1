/* The memory that a call reads and writes on this rank. */
#ifndef MPITRACE_OPERANDS_H
#define MPITRACE_OPERANDS_H

#include "footprint.h"
#include "objects.h"

struct operands {
	struct footprint read, written; /* not yet settled */
};

struct operands mt_operands(const struct call *c, const word *a, const struct comm *comm);

#endif
