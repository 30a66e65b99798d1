/* Sums of skipped calls whose number does not grow with the variety of tags and sizes. */
#ifndef MPITRACE_COARSE_H
#define MPITRACE_COARSE_H

#include "rank.h"

/* What kind of call a function is, for code that has only a signature. Set when one is defined. */
extern struct traits {
	_Alignas(uint32_t) uint8_t class;
	bool persistent, makes_request, only_probes;
} mt_traits[MT_MAX_FUNCS];

INLINE struct traits traits_of_call(const struct call *c) { return (struct traits){c->class, c->persistent, c->request != 0, c->message != 0}; }

/* Another thread may be defining a call of the same function. */
INLINE struct traits traits_of(uint32_t function) {
	struct traits is;
	__atomic_load(&mt_traits[function], &is, __ATOMIC_RELAXED);
	return is;
}

/* The caller holds the lock. */
void mt_sum_coarsely(const struct mt_skip_key *key, uint64_t count, uint64_t elapsed);

/* Says what went uncounted, where that is less than mark_inexact gives up. */
static inline void mark_uncounted(uint32_t what) { __atomic_or_fetch(&mt.header->uncounted, what, __ATOMIC_RELEASE); }

#endif
