/* The less common things that happen to a request. */
#include "memory.h"
#include "notes.h"
#include "requests.h"

struct request_index mt_request_index;

/* A send or a collective is counted as it begins, so only a receive or a start needs its request. */
static void leave_unfollowed(const struct mt_signature *signature) {
	struct traits is = traits_of(signature->function);
	if (is.class == RECV || is.class == SENDRECV) mark_uncounted(MT_UNCOUNTED_RECEIVES);
	if (is.class != RECV && is.persistent) mark_uncounted(MT_UNCOUNTED_OPERATIONS);
	PUBLISH(mt.header->unfollowed, mt.header->unfollowed + 1);
}

uint32_t mt_new_request_number(const struct mt_signature *signature) {
	enum { STEP = MT_UNIT / sizeof(struct mt_request) };
	uint32_t number = mt.header->requests;
	if (number == MT_MAX_REQUESTS || (number % STEP == 0 && !mt_reserve(MT_REQUESTS_AT + number / STEP * MT_UNIT, MT_UNIT))) {
		leave_unfollowed(signature);
		return 0;
	}
	PUBLISH(mt.header->requests, number + 1);
	return number;
}

int64_t mt_ask_status_bytes(word status) {
	int64_t bytes = 0;
	QUERY(Get_elements_x, status, mt_abi.byte, &bytes);
	return bytes;
}

bool mt_was_cancelled(word status) {
	int cancelled = 0;
	QUERY(Test_cancelled, status, &cancelled);
	return cancelled;
}

/* Each ring is read by itself, so it must tell of a request that it did not see being made. */
static void introduce(struct entry *e, uint32_t number) {
	struct mt_request *r = &mt.requests[number];
	if (r->known == e->thread->id + 1) return;
	put_tagged(e, MT_ORIGIN, number);
	put_signature(e, &r->signature);
	r->known = e->thread->id + 1;
}

void mt_log_end_slow_path(struct entry *e, uint32_t number, unsigned fate, const struct mt_status *status) {
	if (!e->logged) {
		struct mt_status took = status ? *status : (struct mt_status){0};
		mt_skip((struct mt_skip_key){mt.requests[number].signature, took, MT_SKIPPED_END, status != NULL, fate, 0}, 1, 0);
		return;
	}
	introduce(e, number);
	put_tagged(e, MT_END, (uint64_t)fate << 32 | number);
	if (status) put_status(e, *status);
}

void mt_start_request(struct entry *e, word handle, uint64_t now) {
	uint32_t before, number = find_request(handle, &before);
	struct mt_request *r = &mt.requests[number];
	if (!(r->flags & MT_REUSABLE)) return;
	r->since = now;
	r->place++;
	sum_request(e, r, MT_SKIPPED_START, NULL);
	PUBLISH(r->flags, r->flags | MT_ACTIVE);
	if (e->logged) {
		introduce(e, number);
		put_tagged(e, MT_START, number);
	} else {
		mt_skip((struct mt_skip_key){.signature = r->signature, .what = MT_SKIPPED_START}, 1, 0);
	}
}

void mt_free_request(struct entry *e, word handle) {
	uint32_t before, number = find_request(handle, &before);
	struct mt_request *r = &mt.requests[number];
	if (!number) return;
	/* A receive that is cancelled and then freed has, in all likelihood, taken nothing. */
	unsigned fate = r->flags & MT_CANCELLING && r->flags & MT_RECEIVES ? MT_CANCELLED : MT_FREED;
	if (r->flags & MT_CANCELLING && traits_of(r->signature.function).class == SEND) fate = MT_ABANDONED;
	if (r->flags & MT_ACTIVE) mt_log_end_slow_path(e, number, fate, NULL);
	if (r->flags & MT_OWNS_COMM) mt_note(MT_NOTE_FREE, &r->signature.comm, 1, NULL, 0);
	remove_request(number, before);
}

void mt_cancel_request(word handle) {
	uint32_t before, number = find_request(handle, &before);
	struct mt_request *r = &mt.requests[number];
	if (r->flags & MT_ACTIVE) PUBLISH(r->flags, r->flags | MT_CANCELLING);
}
