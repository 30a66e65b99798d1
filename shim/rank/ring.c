/* The rare work of a ring: new signatures, runs of polls, and overflow. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "agent.h"
#include "arguments.h"
#include "coarse.h"
#include "describe.h"
#include "memory.h"
#include "notes.h"
#include "ring.h"
#include "sites.h"
#include "typecheck.h"

enum { PROBES = 4, KEPT_FOR_FAILURES = 64, DEFINE_WORDS = SIGNATURE_WORDS + 2 };

/* Once full, a ring stays shut until half of it is free, so that gaps are few and long. */
static bool has_room(struct mt_thread *t, size_t words) {
	uint64_t limit = LOAD(t->tail) + t->mask + 1;
	if (t->head + words + (t->overflowing ? t->mask / 2 : 0) > limit) {
		if (!t->overflowing) {
			__atomic_add_fetch(&mt.header->overflowing, 1, __ATOMIC_SEQ_CST);
			__atomic_add_fetch(&mt.header->overflows, 1, __ATOMIC_SEQ_CST);
		}
		PUBLISH(t->overflowing, 1);
		t->limit = 0;
		return false;
	}
	/* The agent sleeps until it is told, so that it costs nothing beside a quiet job. */
	if (t->head + words > t->wake) {
		t->wake = t->head + words + t->mask / 8;
		mt_tell_agent(MT_DRAIN);
	}
	t->limit = limit < t->wake ? limit : t->wake;
	if (t->overflowing) {
		struct entry e = {t, t->head, t->mask, true};
		put_tagged(&e, MT_RESUME, LOAD(mt.header->overflows));
		PUBLISH(t->overflowing, 0);
		__atomic_sub_fetch(&mt.header->overflowing, 1, __ATOMIC_SEQ_CST);
		PUBLISH(t->head, e.head);
	}
	return true;
}

static void announce(struct mt_thread *t, struct mt_slot *slot, const struct description *d) {
	struct entry e = {t, t->head, t->mask, true};
	put_tagged(&e, MT_DEFINE, slot - t->slots);
	put_signature(&e, &slot->signature);
	put(&e, d->sends << 40 | d->receives << 20 | (d->lists.length - d->sends - d->receives));
	for (size_t i = 0; i < d->lists.length; i++) put(&e, d->lists.at[i]);
	slot->announced = true;
	PUBLISH(t->head, e.head);
}

bool mt_make_room(struct mt_thread *t, struct mt_slot *slot, size_t words) {
	if (!has_room(t, words + DEFINE_WORDS)) return false;
	if (!slot->announced) {
		announce(t, slot, &(struct description){0});
		slot->key = 0; /* its lists are gone, so the next such call defines it afresh */
	}
	return true;
}

static struct mt_slot *find_slot(struct mt_thread *t, uint64_t key) {
	struct mt_slot *free_slot = NULL;
	size_t home = key >> (64 - MT_SLOT_BITS);
	for (size_t i = 0; i < PROBES; i++) {
		struct mt_slot *slot = &t->slots[(home + i) % MT_SLOTS];
		if (slot->key == key) return slot;
		if (!slot->key && !free_slot) free_slot = slot;
	}
	/* Any of them will do, but two keys must not evict each other for ever. */
	return free_slot ? free_slot : &t->slots[(home + (ticks() * 0x9e3779b97f4a7c15 >> 62)) % MT_SLOTS];
}

/* Returns the call's slot. A key of zero says that the arguments alone don't identify the call. */
struct mt_slot *mt_define(struct mt_thread *t, const struct call *c, const word *a, word site, uint64_t key) {
	struct mt_slot *slot = key ? find_slot(t, key) : NULL;
	if (slot && slot->key == key) return slot;

	int saved_errno = errno;
	struct traits is = traits_of_call(c);
	__atomic_store(&mt_traits[c->func], &is, __ATOMIC_RELAXED);
	struct description d;
	bool told_by_description = c->counts || c->rcounts || c->oldmessage; /* whether it is a repeat */
	if (!told_by_description) mt_arguments_on_miss(c, a, site);
	mt_describe(&d, c, a, site);
	mt_types_on_miss(&d, c, a);
	if (d.lists.failed || d.lists.length > 4 * MT_MAX_PEERS) d.lists.length = d.sends = d.receives = 0;
	if (!key) slot = find_slot(t, key = mix_words(mix_words(0, &d.signature, SIGNATURE_WORDS), d.lists.at, d.lists.length));
	if (slot->key != key) {
		if (told_by_description) mt_arguments_on_miss(c, a, site);
		if (slot->polls) mt_flush_polls(t);
		if (is_address(site)) mt_note_module(site);
		*slot = (struct mt_slot){.key = key, .comm = (word)d.comm, .signature = d.signature};
		if (has_room(t, DEFINE_WORDS + d.lists.length)) announce(t, slot, &d);
	}
	free(d.lists.at);
	errno = saved_errno;
	return slot;
}

void mt_flush_polls(struct mt_thread *t) {
	uint64_t now = ticks();
	uint32_t polling = t->polling;
	PUBLISH(t->polling, 0);
	PUBLISH(t->awaiting, 0);
	for (uint32_t i = 0; i < polling; i++) {
		struct mt_slot *slot = &t->slots[t->polled[i]];
		struct entry e = open_entry(t, slot, CALL_WORDS);
		if (e.logged) {
			put_tagged(&e, MT_POLLS, t->polled[i]);
			put(&e, slot->polls);
			put(&e, t->entered);
			put(&e, now);
			t->left = now;
			PUBLISH(t->head, e.head);
		} else {
			mt_skip((struct mt_skip_key){.signature = slot->signature, .what = MT_SKIPPED_POLLS}, slot->polls, 0);
		}
		t->sums[slot->signature.function].calls += slot->polls;
		slot->polls = 0;
	}
}

/* Returns the sum for a key, or NULL if the table is full. It is then shut to known keys too, so that
 * the coarse sums hold the latest calls. Failed calls have some room kept. The caller holds the lock. */
static struct mt_skipped *find_skipped(const struct mt_skip_key *key) {
	static uint16_t index[2 * MT_MAX_SKIPPED]; /* 1 + a place in the table */
	static enum { UNTRIED, RESERVED, REFUSED } memory;
	struct mt_skipped *table = (void *)((char *)mt.header + MT_SKIPPED_AT);
	if (memory == UNTRIED) memory = mt_reserve(MT_SKIPPED_AT, MT_COARSE_AT - MT_SKIPPED_AT) ? RESERVED : REFUSED;
	uint32_t used = mt.header->skipped;
	if (memory == REFUSED || used >= MT_MAX_SKIPPED - (key->result ? 0 : KEPT_FOR_FAILURES)) return NULL;

	size_t i = mix_words(0, key, sizeof *key / 8) >> 40;
	for (; index[i %= 2 * MT_MAX_SKIPPED]; i++)
		if (!memcmp(&table[index[i] - 1].key, key, sizeof *key)) return &table[index[i] - 1];
	table[used].key = *key;
	index[i] = used + 1;
	PUBLISH(mt.header->skipped, used + 1);
	return &table[used];
}

void mt_skip(struct mt_skip_key key, uint64_t count, uint64_t elapsed) {
	bool locked = lock_shared();
	struct mt_skipped *sum = find_skipped(&key);
	if (sum) {
		sum->ticks += elapsed;
		PUBLISH(sum->count, sum->count + count);
	} else {
		mt_sum_coarsely(&key, count, elapsed);
	}
	unlock_shared(locked);
}
