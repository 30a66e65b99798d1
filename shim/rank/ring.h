/* Writing to a thread's ring. Nothing is seen until head moves, so a kill leaves no half record. */
#ifndef MPITRACE_RING_H
#define MPITRACE_RING_H

#include "moved.h"

enum { SIGNATURE_WORDS = sizeof(struct mt_signature) / 8, CALL_WORDS = 8, REQUEST_WORDS = SIGNATURE_WORDS + 4 };

struct mt_slot *mt_define(struct mt_thread *t, const struct call *c, const word *a, word site, uint64_t key);
bool mt_make_room(struct mt_thread *t, struct mt_slot *slot, size_t words);
void mt_flush_polls(struct mt_thread *t);
void mt_skip(struct mt_skip_key key, uint64_t count, uint64_t elapsed);

/* The records of one call. Where the ring has no room they go to the sums of skipped calls. */
struct entry {
	struct mt_thread *thread;
	uint64_t head, mask;
	bool logged;
};

INLINE struct entry open_entry(struct mt_thread *t, struct mt_slot *slot, size_t words) {
	bool logged = likely(t->head + words <= t->limit && slot->announced) || mt_make_room(t, slot, words);
	return (struct entry){t, t->head, t->mask, logged};
}

INLINE void put(struct entry *e, uint64_t value) { ((uint64_t *)((char *)e->thread + MT_THREAD_SIZE))[e->head++ & e->mask] = value; }

INLINE void put_tagged(struct entry *e, uint64_t tag, uint64_t value) { put(e, tag << 48 | value); }

INLINE void put_signature(struct entry *e, const struct mt_signature *s) {
	uint64_t words[SIGNATURE_WORDS];
	__builtin_memcpy(words, s, sizeof words);
	for (int i = 0; i < SIGNATURE_WORDS; i++) put(e, words[i]);
}

INLINE void put_status(struct entry *e, struct mt_status status) {
	put_tagged(e, MT_STATUS, status.bytes & ((1ULL << 48) - 1));
	put(e, (uint64_t)(uint32_t)status.source << 32 | (uint32_t)status.tag);
}

/* Ends the entry with the call itself, and leaves the call. */
INLINE void close_entry(struct entry *e, const struct call *c, struct mt_slot *slot, uint64_t enter, uint64_t exit, int result, const struct mt_status *status) {
	struct mt_thread *t = e->thread;
	uint64_t index = slot - t->slots, gap = enter - t->left, duration = exit - enter;
	struct mt_sum *sum = &t->sums[c->func];
	sum->calls++;
	if ((c->type || c->types) && likely(!result)) sum->bytes += bytes_moved(traits_of_call(c), &slot->signature, MT_SKIPPED_CALL, status);
	if (unlikely(!e->logged)) {
		mt_skip((struct mt_skip_key){slot->signature, status ? *status : (struct mt_status){0}, MT_SKIPPED_CALL, status != NULL, 0, result}, 1, duration);
		PUBLISH(t->open, 0);
		return;
	}
	if (status) put_status(e, *status);
	if (unlikely(result)) put_tagged(e, MT_RESULT, (uint32_t)result);
	if (likely((gap | duration) >> 24 == 0)) {
		put_tagged(e, index, gap << 24 | duration);
	} else {
		put_tagged(e, MT_LONG_CALL, index);
		put(e, enter);
		put(e, exit);
	}
	t->left = exit;
	PUBLISH(t->open, 0);
	PUBLISH(t->head, e->head);
}

#endif
