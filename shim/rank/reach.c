#include "reach.h"

#include <errno.h>

#include "notes.h"

struct reached *mt_reached[MT_MAX_THREADS];

/* The header has the latest extremes, where the agent finds them even if this call ends the rank.
 * One that loses its place there goes on in a note. */
static void publish(struct mt_reach reach) {
	uint64_t key = mix_words(0, &reach, offsetof(struct mt_reach, least) / 8);
	struct mt_shown_reach *shown = &mt.header->reaches[(key >> 32) % MT_SHOWN_REACHES];
	bool locked = lock_shared();
	struct mt_reach old = shown->reach;
	if (!__builtin_memcmp(&old, &reach, offsetof(struct mt_reach, least))) {
		if (reach.least < old.least) PUBLISH(shown->reach.least, reach.least);
		if (reach.most > old.most) PUBLISH(shown->reach.most, reach.most);
	} else {
		if (old.call.function && mt_notes_have_spare_room()) mt_note(MT_NOTE_REACH, &old, sizeof old / 8, NULL, 0);
		__atomic_add_fetch(&shown->changes, 1, __ATOMIC_SEQ_CST);
		shown->reach = reach;
		__atomic_add_fetch(&shown->changes, 1, __ATOMIC_SEQ_CST);
	}
	unlock_shared(locked);
}

/* Returns false if the call has been this far before. */
static bool extend(struct mt_thread *t, const struct mt_slot *slot, int64_t disp) {
	if (!mt_reached[t->id] && !(mt_reached[t->id] = calloc(MT_SLOTS, sizeof(struct reached)))) return false;
	struct reached *r = &mt_reached[t->id][slot - t->slots];
	if (r->key != key_of_reach(slot))
		*r = (struct reached){key_of_reach(slot), disp, disp};
	else if (disp < r->least)
		r->least = disp;
	else if (disp > r->most)
		r->most = disp;
	else
		return false;
	return true;
}

void mt_check_one_sided(struct mt_thread *t, const struct call *c, const word *a, const struct mt_slot *slot) {
	int saved_errno = errno;
	struct window *w = ((const struct comm *)slot->comm)->window;
	word site = slot->signature.site, type = c->ttype ? HANDLE(ttype) : HANDLE(type);
	int64_t count = c->tcount ? COUNT(tcount) : 1, disp = ARG(disp);
	struct mt_reach reach = {.call = {site, w->id, c->func, INT(peer)}, .least = disp, .most = disp};
	mt_check_access_epoch(w, c, a, site);
	if (extend(t, slot, disp) && is_target(w, INT(peer)) && mt_span(type, count, &reach.first, &reach.end)) publish(reach);
	if (mt.checking && is_target(w, INT(peer))) mt_log_access(w, c, a, slot, key_of_reach(slot));
	errno = saved_errno;
}
