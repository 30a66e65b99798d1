/* The extremes of each signature's displacements. Only the target knows its window's size and unit,
 * so the analysis compares them. */
#ifndef MPITRACE_REACH_H
#define MPITRACE_REACH_H

#include "accesses.h"
#include "epochs.h"
#include "types.h"

/* For each thread that has made a one-sided call, one for each of its slots. */
extern struct reached {
	uint64_t key;
	int64_t least, most;
} *mt_reached[MT_MAX_THREADS];

/* A datatype may be made anew with the same shape, and so the same signature, at other offsets. */
INLINE uint64_t key_of_reach(const struct mt_slot *slot) { return slot->key + __atomic_load_n(&mt_types_made, __ATOMIC_RELAXED); }

void mt_check_one_sided(struct mt_thread *t, const struct call *c, const word *a, const struct mt_slot *slot);

/* Whether a one-sided call is in an open epoch, and goes nowhere that earlier ones have not. */
INLINE bool is_routine_access(const struct mt_thread *t, const struct call *c, const word *a, const struct mt_slot *slot) {
	const struct window *w = slot->comm ? ((const struct comm *)slot->comm)->window : NULL;
	if (!w) return true;
	if (c->request || mt.checking || !mt_reached[t->id]) return false;
	const struct reached *r = &mt_reached[t->id][slot - t->slots];
	int64_t disp = ARG(disp);
	return r->key == key_of_reach(slot) && disp >= r->least && disp <= r->most &&
	       (LOAD(w->open_to_all) || !is_target(w, INT(peer)) || LOAD(w->targets[INT(peer)]));
}

#endif
