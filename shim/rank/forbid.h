/* What the checks of arguments share. Each check returns true once it has reported a fault, and no
 * further one is made: the library may stop there too, and leave the other arguments unread. */
#ifndef MPITRACE_FORBID_H
#define MPITRACE_FORBID_H

#include "breach.h"
#include "objects.h"

enum { OP_REPLACE = PREDEFINED_OPS - 2, OP_NO_OP }; /* places in mt_abi.ops */

struct checked {
	const struct call *c;
	const word *a;
	word site;
	const struct comm *comm; /* NULL if the call has none that we know */
};

/* These expect the checked call in k. A breach's values are the argument's place, 1 + the index of
 * the element if it is an array, the value, and what the rule holds it to. */
#define THIS_CALL side_of(k->c, k->site, k->comm ? k->comm->id : 0)
#define FORBID(rule, ...) (mt_breach(rule, THIS_CALL, NO_SIDE, __VA_ARGS__), true)

static inline int int_at(const struct checked *k, unsigned place, int64_t i) { return ((const int *)k->a[place - 1])[i]; }

static inline int64_t count_at(const struct checked *k, unsigned place, int64_t i) {
	return k->c->large ? ((const int64_t *)k->a[place - 1])[i] : int_at(k, place, i);
}

static inline int64_t count_in(const struct checked *k, unsigned place) { return k->c->large ? (int64_t)k->a[place - 1] : (int)k->a[place - 1]; }

/* A place of zero is a role that the call lacks. */
static inline bool is_null_pointer(const struct checked *k, unsigned place) { return place && !k->a[place - 1] && FORBID("null-pointer", place); }

static inline bool is_negative(const struct checked *k, unsigned place, int64_t nth, int64_t count) {
	return count < 0 && FORBID("negative-count", place, nth, count);
}

static inline bool is_no_rank(const struct checked *k, unsigned place, int64_t nth, int rank, int size) {
	if (rank >= 0 && rank < size) return false;
	return rank == mt_abi.any_source ? FORBID("wildcard-rank", place, nth, rank) : FORBID("rank-out-of-range", place, nth, rank, size);
}

static inline bool is_no_tag(const struct checked *k, unsigned place, bool receives) {
	int tag = k->a[place - 1], limit = LOAD(mt.header->fatal_error.tag_limit);
	if (tag == mt_abi.any_tag) return !receives && FORBID("wildcard-tag", place, 0, tag);
	return (tag < 0 || (limit && tag > limit)) && FORBID("tag-out-of-range", place, 0, tag, limit);
}

#endif
