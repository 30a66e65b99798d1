#ifndef MPITRACE_CFI_H
#define MPITRACE_CFI_H

#include "rank.h"

/* How to get from a frame to its caller. The CFA is the caller's stack pointer. */
struct unwind_rule {
	uint32_t cfa_offset : 30, cfa_from_fp : 1; /* else from the stack pointer */
	uint32_t known : 1;
	int16_t return_slot, fp_slot; /* words from the CFA; 0 if not saved */
};

/* Looks up an instruction in the module that has the given .eh_frame_hdr. */
struct unwind_rule mt_unwind_rule(const uint8_t *index, word pc);

#endif
