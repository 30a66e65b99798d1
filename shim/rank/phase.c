/* Calls before MPI_Init and after MPI_Finalize. A session makes them lawful. */
#include "phase.h"

static bool starting, world_started, world_ended;

bool mt_is_out_of_phase(const struct checked *k) {
	if (k->c->class == INIT) {
		PUBLISH(starting, true);
		return !k->c->newsession && LOAD(world_started) && FORBID("second-init", 0);
	}
	if (!LOAD(starting)) return FORBID("before-init", 0);
	return LOAD(world_ended) && LOAD(mt.header->finalized) && FORBID("after-finalize", 0);
}

void mt_advance_phase(const struct call *c) {
	if (c->newsession || c->session) return;
	PUBLISH(*(c->class == INIT ? &world_started : &world_ended), true);
	mt_invalidate_signatures(); /* so that a call is checked again */
}
