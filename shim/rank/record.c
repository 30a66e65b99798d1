/* The parts of recording a call that are not worth a copy in each wrapper. */
#include "record.h"

#include <errno.h>

#include "callers.h"
#include "footprint.h"
#include "leaks.h"
#include "notes.h"
#include "types.h"
#include "usage.h"

static int track_type_or_name(const struct call *c, void *next, word *a) {
	if (c->oldtype && ARG(oldtype)) mt_free_datatype(handle_at(ARG(oldtype), 0));
	if (c->oldtype && ARG(oldtype) && mt.checking) mt_forget_type_map(handle_at(ARG(oldtype), 0));
	int result = invoke(c, next, a);
	if (result) return result;
	if (c->newtype) mt_add_datatype(c, a);
	if (c->newtype && mt.checking) mt_add_type_map(c, a);
	struct comm *named = c->name ? mt_comm_of(mt_target(c, a)) : NULL;
	if (named) mt_name(named->id, (const char *)ARG(name));
	return result;
}

/* A bookkeeping call is never published as open. This is the one that the thread is in. */
static __thread struct bookkeeping {
	const struct call *call;
	word first_argument, frame, frame_mark;
} bookkeeping __attribute__((tls_model("initial-exec")));

/* Whether the library or another tool makes this call on behalf of a bookkeeping call. Only the
 * copying and the freeing of a datatype call the program back. */
__attribute__((no_sanitize_address)) static bool is_inner(const struct call *c, const word *a, word frame) {
	struct bookkeeping outer = bookkeeping;
	if (!outer.call || frame >= outer.frame || *(const word *)outer.frame != outer.frame_mark) return false;
	bool calls_back = outer.call->oldtype || outer.call->func == FUNC_MPI_Type_dup;
	return !calls_back || (c == outer.call && a[0] == outer.first_argument);
}

/* The path of rare calls, and of all calls under --check. */
__attribute__((noinline)) int mt_record_with_checks(struct mt_thread *t, const struct call *c, void *next, word site, word *a) {
	if (c->class == BOOKKEEPING && is_inner(c, a, RETURN_SLOT)) return track_type_or_name(c, next, a);
	bool on_windows = (c->win && c->class != ONE_SIDED) || c->newwin || c->oldwin || c->class == FINALIZE;
	int saved_errno = errno, result;
	if (mt.checking) site = mt_buffers_site(site);
	if (!c->frequent) mt_usage_before(c, a, site);
	word freed = c->frequent ? 0 : mt_leaks_before(c, a);
	struct window *window = on_windows ? mt_windows_before(c, a, site) : NULL;
	if (mt.checking) mt_buffers_before(c, a, site);
	errno = saved_errno;

	if (c->class == BOOKKEEPING) {
		struct bookkeeping outer = bookkeeping;
		bookkeeping = (struct bookkeeping){c, a[0], RETURN_SLOT, *(const word *)RETURN_SLOT};
		result = track_type_or_name(c, next, a);
		bookkeeping = outer;
	} else if (c->class == WAIT) {
		result = record_wait(t, c, next, site, a, mt.checking);
	} else {
		result = c->requests ? mt_record_request_change(t, c, next, site, a) : record_operation(t, c, next, site, a);
	}

	saved_errno = errno;
	if (mt.checking) mt_buffers_after(c, a, site, result);
	if (on_windows) mt_windows_after(c, a, site, result, window);
	if (mt.checking) mt_windows_follow(c, a, result);
	if (!c->frequent) mt_usage_after(c, a, site, result);
	if (!c->frequent) mt_leaks_after(c, a, site, result, freed);
	errno = saved_errno;
	return result;
}

int mt_record_rare(const struct call *c, void *next, word site, word *a) {
	struct mt_thread *t = calling_thread(c, a);
	if (!t) return c->class == WAIT ? mt_wait_unrecorded(c, next, site, a) : mt_call_unrecorded(c, next, site, a, track_type_or_name);
	site_function *find_site = __atomic_load_n(&mt.find_site, __ATOMIC_RELAXED);
	return mt_record_with_checks(t, c, next, find_site ? find_site(c->plain, site) : site, a);
}

/* Only of a message do we ask whether it was cancelled: the status of another may be freed with it. */
static bool is_message(word handle) {
	uint32_t before;
	return mt.requests[find_request(handle, &before)].signature.peer != MT_NO_PEER;
}

/* MPI_Start, MPI_Startall, MPI_Cancel and MPI_Request_free. */
int mt_record_request_change(struct mt_thread *t, const struct call *c, void *next, word site, word *a) {
	size_t n = !ARG(requests) ? 0 : !c->n ? 1 : INT(n) > 0 ? INT(n) : 0;
	word first = n ? handle_at(ARG(requests), 0) : 0;
	struct mt_slot *slot = slot_of(t, c, a, site);
	bool locked = lock_shared();
	/* Another thread's wait may return before the cancel does. */
	if (n && c->class == CANCEL && is_message(first)) mt_cancel_request(first);
	unlock_shared(locked);
	enter(t, c, slot);
	int result = invoke(c, next, a);
	struct span span = leave(t, c);
	struct entry e = open_entry(t, slot, CALL_WORDS + REQUEST_WORDS * n);
	locked = lock_shared();
	for (size_t i = 0; !result && c->class == START && i < n; i++) {
		mt_start_request(&e, handle_at(ARG(requests), i), span.enter);
		if (unlikely(mt_has_partitions)) mt_start_partitions(handle_at(ARG(requests), i));
	}
	if (!result && n && c->class == REQUEST_FREE) {
		mt_free_request(&e, first);
		if (unlikely(mt_has_partitions)) mt_forget_partitions(first);
	}
	unlock_shared(locked);
	close_entry(&e, c, slot, span.enter, span.exit, result, NULL);
	return result;
}

void mt_after_object_call(const struct call *c, const word *a, struct mt_slot *slot, struct target freed) {
	int saved_errno = errno;
	if (!freed.handle) {
		mt_add_created(c, a, (struct comm *)slot->comm, mt_with_callers(slot->signature.site));
	} else if (slot->signature.comm) {
		mt_note(MT_NOTE_FREE, &slot->signature.comm, 1, NULL, 0);
		mt_forget_comm(freed, slot->signature.comm);
	}
	errno = saved_errno;
}

/* The starts of a persistent collective match each other and nothing else, so they get a
 * communicator of their own. */
void mt_add_persistent_collective(struct mt_request *r, word site) {
	uint64_t parent = r->signature.comm;
	if (!parent) return;
	r->signature.comm = mix(~parent, r->place);
	r->place = UINT64_MAX; /* the first start makes it zero */
	PUBLISH(r->flags, r->flags | MT_OWNS_COMM);
	mt_note_copy(r->signature.comm, parent, MT_PERSISTENT, site);
}
