/* Sums of skipped calls whose number does not grow with the variety of tags and sizes. */
#ifndef MPITRACE_COARSE_H
#define MPITRACE_COARSE_H

#include "rank.h"

/* The caller holds the lock. */
void mt_sum_coarsely(const struct mt_skip_key *key, uint64_t count, uint64_t elapsed);

#endif
