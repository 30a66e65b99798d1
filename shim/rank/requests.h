/* The table of requests. It lies in shared memory, so a hang's pending requests are known however
 * long ago they began. Number zero is no request. The caller holds the lock. */
#ifndef MPITRACE_REQUESTS_H
#define MPITRACE_REQUESTS_H

#include "ring.h"

enum { REQUEST_BUCKET_BITS = 14 };
enum { MAKER_SHIFT = 8 }; /* where threads share MPI, the flags have the one that made the request */

/* Chains are kept oldest first, because one handle can stand for several requests: libraries
 * share one among sends that completed at once, and reuse one before we have seen it end. */
extern struct request_index {
	struct chain {
		uint32_t first, last;
	} chains[1 << REQUEST_BUCKET_BITS];
	uint32_t unused;
} mt_request_index;

uint32_t mt_new_request_number(const struct mt_signature *signature);
void mt_start_request(struct entry *e, word handle, uint64_t now);
void mt_free_request(struct entry *e, word handle);
void mt_cancel_request(word handle);
void mt_log_end_slow_path(struct entry *e, uint32_t number, unsigned fate, const struct mt_status *status);
int64_t mt_ask_status_bytes(word status);
bool mt_was_cancelled(word status);

INLINE struct chain *chain_of(word handle) { return &mt_request_index.chains[handle * 0x9e3779b97f4a7c15 >> (64 - REQUEST_BUCKET_BITS)]; }

/* Returns the oldest request with the handle, and the one before it in its chain. */
INLINE uint32_t find_request(word handle, uint32_t *before) {
	uint32_t number = chain_of(handle)->first;
	for (*before = 0; number && mt.requests[number].handle != handle; number = mt.requests[number].next) *before = number;
	return number;
}

INLINE uint32_t add_request(word handle, const struct mt_signature *signature, uint64_t since) {
	uint32_t number = mt_request_index.unused;
	if (likely(number))
		mt_request_index.unused = mt.requests[number].next;
	else if (!(number = mt_new_request_number(signature)))
		return 0;
	struct mt_request *r = &mt.requests[number];
	r->handle = handle;
	r->since = since;
	r->next = 0;
	r->signature = *signature;
	struct chain *chain = chain_of(handle);
	*(chain->first ? &mt.requests[chain->last].next : &chain->first) = number;
	chain->last = number;
	return number;
}

INLINE void remove_request(uint32_t number, uint32_t before) {
	struct mt_request *r = &mt.requests[number];
	struct chain *chain = chain_of(r->handle);
	*(before ? &mt.requests[before].next : &chain->first) = r->next;
	if (!r->next) chain->last = before;
	PUBLISH(r->flags, 0);
	r->next = mt_request_index.unused;
	mt_request_index.unused = number;
}

INLINE int64_t status_bytes(word status) {
	const uint32_t *field = (const uint32_t *)status;
	if (mt_abi.family == OPEN_MPI) return field[4] | (uint64_t)field[5] << 32;
	if (mt_abi.family == MPICH) return field[0] | (uint64_t)(field[1] >> 1) << 32;
	return mt_ask_status_bytes(status);
}

/* Reads what a receive took. Returns false if that is just what it asked for. */
INLINE bool read_status(struct mt_status *took, word status, int peer, int tag, int64_t bytes) {
	if (peer == MT_PROC_NULL) return false;
	took->source = peer == MT_ANY_SOURCE ? *(const int *)(status + mt_abi.status_source) : peer;
	took->tag = tag == MT_ANY_TAG ? *(const int *)(status + mt_abi.status_tag) : tag;
	took->bytes = status_bytes(status);
	return peer == MT_ANY_SOURCE || tag == MT_ANY_TAG || took->bytes != bytes;
}

INLINE bool read_request_status(struct mt_status *took, const struct mt_request *r, word status) {
	const struct mt_signature *s = &r->signature;
	if (likely(!(r->flags & MT_TWO_HALVES))) return r->flags & MT_RECEIVES && read_status(took, status, s->peer, s->tag, s->bytes);
	/* MPICH leaves the status of an MPI_Isendrecv empty, so a wildcard's match stays unknown. */
	if (s->recv_peer == MT_ANY_SOURCE || s->recv_tag == MT_ANY_TAG) mark_uncounted(MT_UNCOUNTED_RECEIVES);
	return false;
}

/* Between the end of another thread's wait and our hearing of it, this thread may have been given
 * the same handle. So its own request goes before an older one. */
INLINE uint32_t find_ended_request(const struct entry *e, word handle, uint32_t *before) {
	uint32_t oldest = find_request(handle, before);
	if (likely(!mt.concurrent) || !oldest || mt.requests[oldest].flags >> MAKER_SHIFT == e->thread->id) return oldest;
	for (uint32_t previous = oldest, number, looked = 0; (number = mt.requests[previous].next) && looked < MT_MAX_THREADS; previous = number, looked++) {
		if (mt.requests[number].handle != handle || mt.requests[number].flags >> MAKER_SHIFT != e->thread->id) continue;
		*before = previous;
		return number;
	}
	return oldest;
}

/* A request's bytes count under the call that made it. */
INLINE void sum_request(struct entry *e, const struct mt_request *r, unsigned what, const struct mt_status *status) {
	const struct mt_signature *s = &r->signature;
	e->thread->sums[s->function].bytes += bytes_moved(traits_of(s->function), s, what, status);
}

/* Logs the completion of a request, if one is active under that handle. */
INLINE void end_request(struct entry *e, word handle, word status) {
	uint32_t before, number = find_ended_request(e, handle, &before);
	struct mt_request *r = &mt.requests[number];
	if (!(r->flags & MT_ACTIVE)) return;

	struct mt_status took;
	unsigned fate = unlikely(r->flags & MT_CANCELLING) && mt_was_cancelled(status) ? MT_CANCELLED : MT_COMPLETED;
	bool differs = fate == MT_COMPLETED && read_request_status(&took, r, status);
	if (fate == MT_COMPLETED && r->flags & MT_RECEIVES) sum_request(e, r, MT_SKIPPED_END, differs ? &took : NULL);
	if (likely(e->logged && r->known == e->thread->id + 1)) {
		put_tagged(e, MT_END, (uint64_t)fate << 32 | number);
		if (differs) put_status(e, took);
	} else {
		struct entry copy = *e; /* so that the caller's stays in registers */
		mt_log_end_slow_path(&copy, number, fate, differs ? &took : NULL);
		e->head = copy.head;
	}
	if (unlikely(r->flags & MT_REUSABLE))
		PUBLISH(r->flags, r->flags & ~(MT_ACTIVE | MT_CANCELLING));
	else
		remove_request(number, before);
}

#endif
