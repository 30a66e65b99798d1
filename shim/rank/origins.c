/* Counts live handles by the site that made them, and notes when each count reaches a new height. */
#include "callers.h"
#include "notes.h"
#include "origins.h"
#include "sites.h"
#include "thread_level.h"
#include "traits.h"

/* To walk the stack costs more than to make a datatype, so it is done only where handles pile up. */
enum { HELD_WITHOUT_CALLERS = 4 };

/* The program's progress, as layout.h defines it. Unlike time, it is the same in every run.
 * Other threads may be counting meanwhile, and a call more or less does not matter. */
__attribute__((no_sanitize("thread"))) static uint64_t progress(void) {
	uint64_t calls = 0;
	for (struct mt_thread *t, **next = mt_threads; next < mt_threads + MT_MAX_THREADS && (t = LOAD(*next)); next++) {
		for (unsigned function = 0; function < MT_MAX_FUNCS; function++) {
			uint64_t count = *(const volatile uint64_t *)&t->sums[function].calls;
			if (count && traits_of(function).class != WAIT && traits_of(function).class != PROBE) calls += count;
		}
	}
	uint64_t making = LOAD(mt.header->making_calls);
	return calls > making ? calls - making : 0;
}

static struct mt_origin *find(const struct call *c, word site) {
	for (struct mt_origin *o = mt.header->origins; o < mt.header->origins + MT_MAX_ORIGINS && o->function; o++)
		if (o->site == site && o->function == c->func) return o;
	return NULL;
}

/* Takes a new place, or else that of the lowest count that is back at zero. */
static struct mt_origin *find_or_add(const struct call *c, unsigned kind, word site) {
	struct mt_origin *found = find(c, site);
	if (found) return found;
	for (struct mt_origin *o = mt.header->origins; o < mt.header->origins + MT_MAX_ORIGINS; o++)
		if (!o->live && (!found || o->peak < found->peak)) found = o;
	if (found) *found = (struct mt_origin){.site = site, .since = ticks(), .function = c->func, .kind = kind};
	return found;
}

static void note_peak(struct mt_origin *o) {
	uint64_t now = progress();
	if (!o->peak++) o->first = o->doubled[1] = now;
	if (now != o->last) o->rises++;
	o->last = now;
	if (o->peak & (o->peak - 1)) return;
	o->doubled[0] = o->doubled[1];
	o->doubled[1] = now;
}

struct mt_origin *mt_count_made(const struct call *c, unsigned kind, word site) {
	bool locked = lock_shared();
	struct mt_origin *o = find(c, site);
	bool is_new = !o, with_callers = kind < MT_PERSISTENT || (o && o->live >= HELD_WITHOUT_CALLERS);
	unlock_shared(locked);
	if (is_new && is_address(site)) mt_note_module(site);
	word chain = with_callers ? mt_with_callers(site) : site;

	locked = lock_shared();
	if ((o = find_or_add(c, kind, chain)) || (o = find(c, site))) {
		PUBLISH(o->live, o->live + 1);
		if (o->live > o->peak) note_peak(o);
	}
	unlock_shared(locked);
	return o;
}

/* An unknown handle is taken for one of the site that has the most without a record. */
void mt_count_unfollowed_freed(unsigned kind) {
	struct mt_origin *most = NULL;
	for (struct mt_origin *o = mt.header->origins; o < mt.header->origins + MT_MAX_ORIGINS && o->function; o++)
		if (o->kind == kind && o->unfollowed > (most ? most->unfollowed : 0)) most = o;
	if (most) most->unfollowed--;
	count_freed(most, 1);
}
