#ifndef MPITRACE_TRAITS_H
#define MPITRACE_TRAITS_H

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

#endif
