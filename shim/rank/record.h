/* The per-call path. A frequent call gets its own copy of `record`, in which the compiler knows
 * the struct call and drops every test of it; rare calls share one copy. */
#ifndef MPITRACE_RECORD_H
#define MPITRACE_RECORD_H

#include "buffers.h"
#include "callbacks.h"
#include "comms.h"
#include "lifecycle.h"
#include "partitions.h"
#include "statuses.h"
#include "thread.h"
#include "windows.h"

int mt_record_with_checks(struct mt_thread *t, const struct call *c, void *next, word site, word *a);
int mt_record_request_change(struct mt_thread *t, const struct call *c, void *next, word site, word *a);
void mt_after_object_call(const struct call *c, const word *a, struct mt_slot *slot, struct target freed);
void mt_add_persistent_collective(struct mt_request *r, word site);

/* Hashes the arguments that make up a signature. Signatures are told apart by this hash alone:
 * two of a thread's would have to agree in 64 bits. */
INLINE uint64_t key_of(const struct call *c, const word *a, word site) {
	if (c->counts || c->rcounts || c->group || c->oldmessage || c->oldcomm || c->oldwin || c->oldfile) return 0;
	uint64_t key = (site ^ (uint64_t)c->func << 52) * 0x9e3779b97f4a7c15;
	if (c->comm || c->win || c->file) key += __atomic_load_n(&mt.epoch, __ATOMIC_RELAXED);
#define ADD(role, value, factor) if (c->role) key += (uint64_t)(value) * factor
	ADD(comm, HANDLE(comm), 0xbf58476d1ce4e5b9);
	ADD(win, HANDLE(win), 0xbf58476d1ce4e5b9);
	ADD(file, ARG(file), 0xbf58476d1ce4e5b9);
	ADD(count, COUNT(count), 0x94d049bb133111eb);
	ADD(type, HANDLE(type), 0xd6e8feb86659fd93);
	ADD(peer, INT(peer), 0xff51afd7ed558ccd);
	ADD(tag, INT(tag), 0xc4ceb9fe1a85ec53);
	ADD(rcount, COUNT(rcount), 0xa0761d6478bd642f);
	ADD(rtype, HANDLE(rtype), 0xe7037ed1a0b428db);
	ADD(rpeer, INT(rpeer), 0x8ebc6af09c88c6e3);
	ADD(rtag, INT(rtag), 0x589965cc75374cc3);
	ADD(tcount, COUNT(tcount), 0xa0761d6478bd642f);
	ADD(ttype, HANDLE(ttype), 0xe7037ed1a0b428db);
	ADD(ocount, COUNT(ocount), 0x8ebc6af09c88c6e3);
	ADD(otype, HANDLE(otype), 0x589965cc75374cc3);
	ADD(op, HANDLE(op), 0x1d8e4e27c47d124f);
	ADD(parts, INT(parts), 0x2545f4914f6cdd1d);
	ADD(lock, INT(lock), 0x2545f4914f6cdd1d);
	ADD(code, INT(code), 0x2545f4914f6cdd1d);
	ADD(buf, ARG(buf) == mt_abi.in_place, 0xda942042e4dd58b5);
	ADD(rbuf, ARG(rbuf) == mt_abi.in_place, 0xda942042e4dd58b5);
#undef ADD
	return key;
}

/* Slow paths get a copy of the arguments, so that the wrapper's own can stay in registers. */
#define COPY_OF_ARGS(name) \
	word name[MAX_ARITY];  \
	for (int i = 0; i < c->arity; i++) name[i] = a[i]

INLINE struct mt_slot *slot_of(struct mt_thread *t, const struct call *c, const word *a, word site) {
	if (!c->polls && unlikely(t->polling)) mt_flush_polls(t);
	uint64_t key = key_of(c, a, site);
	struct mt_slot *slot = &t->slots[key >> (64 - MT_SLOT_BITS)];
	if (likely(key && slot->key == key)) return slot;
	COPY_OF_ARGS(args);
	return mt_define(t, c, args, site, key);
}

#if defined(__x86_64__)
#define RETURN_SLOT ((word)__builtin_dwarf_cfa() - sizeof(word))
#else
#define RETURN_SLOT ((word)__builtin_frame_address(0) + sizeof(word))
#endif

/* Publishes the call before it is made. A poll that follows failed ones does not read the clock. */
INLINE void enter(struct mt_thread *t, const struct call *c, struct mt_slot *slot) {
	if (!c->polls || unlikely(!t->polling)) __atomic_store_n(&t->entered, ticks(), __ATOMIC_RELAXED);
	t->frame = RETURN_SLOT;
	t->frame_mark = *(const word *)RETURN_SLOT;
	PUBLISH(t->open, slot - t->slots + 1);
	if (c->class == INIT || c->class == FINALIZE || unlikely(__atomic_load_n(&mt.restricted, __ATOMIC_RELAXED)))
		mt_check_thread(t, slot, c->class, c->session || c->newsession);
}

INLINE void count_failed_poll(struct mt_thread *t, struct mt_slot *slot) {
	if (unlikely(!slot->polls)) {
		t->polled[t->polling] = slot - t->slots;
		PUBLISH(t->polling, t->polling + 1);
	}
	__atomic_store_n(&slot->polls, slot->polls + 1, __ATOMIC_RELAXED);
	PUBLISH(t->open, 0);
}

struct span {
	uint64_t enter, exit;
};

INLINE struct span leave(struct mt_thread *t, const struct call *c) {
	if (!c->polls || !t->polling) return (struct span){t->entered, ticks()};
	mt_flush_polls(t);
	uint64_t now = ticks();
	return (struct span){now, now};
}

INLINE bool poll_failed(const struct call *c, const word *a) {
	return c->polls && (c->flag ? !*(const int *)ARG(flag) : *(const int *)ARG(outcount) <= 0);
}

INLINE uint32_t track_request(const struct call *c, const word *a, struct mt_thread *t, struct mt_slot *slot, uint64_t place) {
	bool locked = lock_shared();
	uint32_t number = add_request(handle_at(ARG(request), 0), &slot->signature, t->entered);
	if (likely(number)) {
		struct mt_request *r = &mt.requests[number];
		r->place = place;
		r->known = 0;
		uint16_t half = c->class == RECV ? MT_RECEIVES : c->class == SENDRECV ? MT_TWO_HALVES : 0;
		PUBLISH(r->flags, half | (c->persistent ? MT_REUSABLE : MT_ACTIVE) | (locked ? t->id << MAKER_SHIFT : 0));
		if (c->persistent && c->class == COLLECTIVE) mt_add_persistent_collective(r, slot->signature.site);
		if (c->parts && c->class == SEND) mt_add_partitions(r->handle, INT(parts));
	}
	unlock_shared(locked);
	return c->persistent ? 0 : number;
}

INLINE bool read_call_status(struct mt_status *took, const struct call *c, const word *a, const struct mt_signature *s, int result) {
	if (unlikely(result) && !mt_is_truncation(result)) return false;
	bool differs = c->class == SENDRECV ? read_status(took, ARG(status), s->recv_peer, s->recv_tag, s->recv_bytes)
					    : read_status(took, ARG(status), s->peer, s->tag, s->bytes);
	if (c->message && s->peer != MT_PROC_NULL) {
		union object *object = mt_remember(MESSAGE, handle_at(ARG(message), 0));
		if (object) object->message = (struct message){s->comm, took->source, took->tag, took->bytes};
	}
	return differs || result; /* a truncated receive failed, and still took its message */
}

/* Any call that does not work on existing requests. */
INLINE int record_operation(struct mt_thread *t, const struct call *c, void *next, word site, word *a) {
	bool receives = c->status && (c->class == RECV || c->class == SENDRECV || (c->file && c->class == OTHER));
	bool lifecycle = c->class == INIT || c->class == FINALIZE || c->class == ABORT;
	bool frees = c->oldcomm || c->oldwin || c->oldfile, creates = c->newcomm || c->dup || c->newwin || c->newfile;
	uint64_t own_status[MAX_STATUS_SIZE / 8];
	if (receives && ARG(status) == mt_abi.status_ignore) ARG(status) = (word)own_status;
	struct target freed = frees ? mt_target(c, a) : (struct target){0};

	struct mt_slot *slot = slot_of(t, c, a, site);
	if (c->class == ONE_SIDED && unlikely(!is_routine_access(t, c, a, slot))) {
		COPY_OF_ARGS(args);
		mt_check_one_sided(t, c, args, slot);
	}
	enter(t, c, slot);
	if (lifecycle) mt_before_lifecycle_call(c, a);
	if (c->partitioned) mt_mark_ready(c, a);
	int result = invoke(c, next, a);
	if (likely(!result) && poll_failed(c, a)) {
		count_failed_poll(t, slot);
		return result;
	}

	uint32_t request = 0;
	if (likely(!result)) {
		uint64_t place = c->class == COLLECTIVE && !frees && slot->comm ? ((struct comm *)slot->comm)->collectives++ : 0;
		if (c->request) request = track_request(c, a, t, slot, place);
		if (creates || frees) mt_after_object_call(c, a, slot, freed);
		if (lifecycle) mt_after_lifecycle_call(c, a);
	}
	struct span span = leave(t, c);
	struct mt_status took;
	bool differs = receives && read_call_status(&took, c, a, &slot->signature, result);
	struct entry e = open_entry(t, slot, CALL_WORDS);
	if (request && likely(e.logged)) {
		put_tagged(&e, MT_BEGIN, request);
		mt.requests[request].known = t->id + 1;
	}
	close_entry(&e, c, slot, span.enter, span.exit, result, differs ? &took : NULL);
	return result;
}

/* Shows the agent which requests a run of polls tests. Looking at its first polls is enough. */
INLINE void show_polled(struct mt_thread *t, const struct mt_slot *slot, const word *handles, size_t n) {
	enum { POLLS_SHOWN = 1024 };
	/* Most runs are short, and a poll must stay cheap: only a long run shows more than one. */
	if (likely(slot->polls && slot->polls % (16 * POLLS_SHOWN) - POLLS_SHOWN >= POLLS_SHOWN) && (n > 1 || slot->polls > POLLS_SHOWN)) return;
	if (t->awaiting && t->awaited[t->awaiting - 1] == handles[n - 1]) return;
	size_t at = t->awaiting + n <= MT_MAX_AWAITED ? t->awaiting : 0;
	for (size_t i = 0; i < n && at < MT_MAX_AWAITED; i++) t->awaited[at++] = handles[i];
	PUBLISH(t->awaiting, at);
}

/* Returns false if the call has left a request active that it should have ended. */
INLINE bool end_completed(struct entry *e, const struct call *c, const word *a, const struct wait *w, word checked_site) {
	int completed = c->index ? 1 : c->outcount ? *(const int *)ARG(outcount) : (int)w->n;
	bool all = true;
	for (int i = 0; i < completed; i++) {
		size_t which = c->index ? *(const int *)ARG(index) : c->indices ? ((const int *)ARG(indices))[i] : i;
		if (which >= w->n) continue;
		word status = c->n && !c->index ? status_of(w, i, which) : w->statuses;
		if (is_waitall(c) && unlikely(left_active(c, a, w, which, status))) {
			all = false;
			continue;
		}
		if (checked_site) mt_buffers_ended(c, w->handles[which], checked_site);
		end_request(e, w->handles[which], status);
	}
	return all;
}

/* A test of none but null or inactive requests succeeds, and is no more progress than one that fails. */
INLINE bool tested_nothing(const struct call *c, const word *a, const word *handles, size_t n) {
	if (c->index || c->outcount) return c->index && *(const int *)ARG(index) < 0;
	bool locked = lock_shared(), active = false;
	uint32_t before;
	for (size_t i = 0; i < n && !active; i++) active = mt.requests[find_request(handles[i], &before)].flags & MT_ACTIVE;
	unlock_shared(locked);
	return !active;
}

/* The waits and tests. The library overwrites the handles, so they are copied first. */
INLINE int record_wait(struct mt_thread *t, const struct call *c, void *next, word site, word *a, bool checking) {
	size_t n = !ARG(requests) ? 0 : !c->n ? 1 : INT(n) > 0 ? INT(n) : 0, statuses = c->index ? 1 : n;
	uint64_t one[1 + MAX_STATUS_SIZE / 8];
	size_t size = (n + 1) * (sizeof(word) + MAX_STATUS_SIZE);
	word *handles = !c->n ? one : likely(size <= t->room) ? (word *)t->scratch : mt_grow_scratch(t, size);
	if (unlikely(!handles)) return invoke(c, next, a);
	for (size_t i = 0; i < n; i++) handles[i] = handle_at(ARG(requests), i);
	struct wait w = {handles, n, ARG(status), false};

	struct mt_slot *slot = slot_of(t, c, a, site);
	if (!c->polls) {
		size_t shown = n < MT_MAX_AWAITED ? n : MT_MAX_AWAITED;
		for (size_t i = 0; i < shown; i++) t->awaited[i] = handles[i];
		PUBLISH(t->awaiting, shown);
	}
	enter(t, c, slot);
	if (ARG(status) == mt_abi.status_ignore) find_statuses(&w, c, a, (word)(handles + n));
	int result = invoke(c, next, a);
	if (c->polls && likely(!result) && (poll_failed(c, a) || tested_nothing(c, a, handles, n))) {
		if (n) show_polled(t, slot, handles, n);
		count_failed_poll(t, slot);
		return result;
	}

	struct span span = leave(t, c);
	struct entry e = open_entry(t, slot, CALL_WORDS + REQUEST_WORDS * statuses);
	bool locked = lock_shared();
	bool ended = likely(!result) && end_completed(&e, c, a, &w, checking ? site : 0);
	unlock_shared(locked);
	if (unlikely(!ended)) {
		if (checking) mt_buffers_lose_track();
		COPY_OF_ARGS(args);
		struct entry copy = e;
		mt_after_failed_wait(&copy, c, args, w, result);
		e.head = copy.head;
	}
	PUBLISH(t->awaiting, 0);
	close_entry(&e, c, slot, span.enter, span.exit, result, NULL);
	return result;
}

/* Returns NULL if the call is not to be recorded. */
INLINE struct mt_thread *calling_thread(const struct call *c, const word *a) {
	struct mt_thread *t = mt_self;
	if (likely(t && !t->open)) return t;
	COPY_OF_ARGS(args);
	return mt_enter_first_or_nested(c, args, RETURN_SLOT);
}

/* A frequent call. */
INLINE int record(const struct call *c, void *next, word site, word *a) {
	struct mt_thread *t = calling_thread(c, a);
	if (unlikely(!t)) {
		if (c->class != WAIT) return invoke(c, next, a);
		COPY_OF_ARGS(args);
		return mt_wait_unrecorded(c, next, site, args);
	}
	site_function *find_site = __atomic_load_n(&mt.find_site, __ATOMIC_RELAXED);
	if (unlikely(find_site)) {
		site = find_site(c->plain, site);
		if (mt.checking) {
			COPY_OF_ARGS(args);
			return mt_record_with_checks(t, c, next, site, args);
		}
	}
	return c->class == WAIT ? record_wait(t, c, next, site, a, false) : record_operation(t, c, next, site, a);
}

int mt_record_rare(const struct call *c, void *next, word site, word *a);

#endif
