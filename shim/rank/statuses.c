/* The rare work of waits and tests: see statuses.h. */
#include "statuses.h"

#include <errno.h>
#include <sched.h>
#include <string.h>

size_t mt_open_mpi_request_at;

/* The offset depends on how the library was built. MPI_REQUEST_NULL shows it, once MPI has started. */
bool mt_locate_open_mpi_request(void) {
	enum { NULL_REQUEST_SIZE = 256 };
	for (size_t at = sizeof(word); mt_abi.family == OPEN_MPI && mt_abi.request_null && at + sizeof(struct open_mpi_request) <= NULL_REQUEST_SIZE; at += sizeof(word)) {
		const struct open_mpi_request *r = (const void *)(mt_abi.request_null + at);
		if (r->source == mt_abi.any_source && r->tag == mt_abi.any_tag && !r->error && !r->bytes && r->complete == 1 && r->state == OPEN_MPI_INACTIVE) {
			PUBLISH(mt_open_mpi_request_at, at);
			return true;
		}
	}
	return false;
}

static unsigned flags_of(word handle) {
	uint32_t before;
	bool locked = lock_shared();
	unsigned flags = mt.requests[find_request(handle, &before)].flags;
	unlock_shared(locked);
	return flags;
}

static bool any_has_failed(const word *handles, size_t n) {
	for (size_t i = 0; i < n; i++)
		if (flags_of(handles[i]) & MT_ACTIVE && LOAD(open_mpi_request(handles[i])->complete) == 1 && open_mpi_request(handles[i])->error) return true;
	return false;
}

/* Waits for the statuses that we need of an MPI_Waitall, without ending a request. Open MPI raises
 * no error from that. Returns 0 once a request has failed, since the wait itself would then return. */
word mt_get_receive_statuses(const word *handles, size_t n, word statuses) {
	enum { TRIES_BETWEEN_PAUSES = 64 };
	for (size_t i = 0; i < n; i++) {
		int complete = !(flags_of(handles[i]) & (MT_RECEIVES | MT_CANCELLING));
		for (unsigned tries = 1; !complete; tries++) {
			if (QUERY(Request_get_status, handles[i], &complete, statuses + i * mt_abi.status_size)) return 0;
			if (complete || tries % TRIES_BETWEEN_PAUSES) continue;
			if (any_has_failed(handles, n)) return 0;
			sched_yield();
		}
	}
	return statuses;
}

static const struct error_classes {
	int count, request, argument, in_status, pending;
} classes_by_family[] = {[OPEN_MPI] = {2, 7, 13, 18, 19}, [MPICH] = {2, 19, 12, 17, 18}, [STANDARD_ABI] = {2, 7, 13, 19, 18}};

static int class_of(int code) {
	int class = 0;
	return QUERY(Error_class, code, &class) ? -1 : class;
}

bool mt_is_truncation(int result) { return class_of(result) == mt_abi.err_truncate; }

bool mt_is_pending(word status) { return *(const int *)(status + mt_abi.status_tag + sizeof(int)) == classes_by_family[mt_abi.family].pending; }

/* Ends a request whose status is not to be had. */
static void end_unseen(struct entry *e, word handle, unsigned fate) {
	uint32_t before, number = find_request(handle, &before);
	const struct mt_request *r = &mt.requests[number];
	if (!number) return;
	if (r->flags & MT_ACTIVE) {
		if (r->signature.peer == MT_ANY_SOURCE || r->signature.tag == MT_ANY_TAG) mark_uncounted(MT_UNCOUNTED_RECEIVES);
		mt_log_end_slow_path(e, number, fate, NULL);
	}
	remove_request(number, before);
}

/* How many requests a failed call reports. One that objects to its arguments has set no output. */
static size_t reported(const struct call *c, const word *a, size_t n, int result) {
	const struct error_classes *classes = &classes_by_family[mt_abi.family];
	int class = class_of(result);
	if (!n || class == classes->count || class == classes->request || class == classes->argument) return 0;
	if (c->n && !c->index && class != classes->in_status) return 0;
	if (c->outcount) return *(const unsigned *)ARG(outcount) <= n ? *(const unsigned *)ARG(outcount) : 0;
	if (c->n && !c->index) return n;
	return !c->flag || *(const int *)ARG(flag);
}

/* A request that fails has ended too. The caller holds the lock. */
static void end_after_error(struct entry *e, const struct call *c, const word *a, const struct wait *w, int result) {
	bool has_statuses = (c->n && !c->index) || mt_is_truncation(result);
	for (size_t i = 0, n = reported(c, a, w->n, result); i < n; i++) {
		size_t which = c->index ? *(const unsigned *)ARG(index) : c->indices ? ((const unsigned *)ARG(indices))[i] : i;
		if (which >= w->n) continue;
		word handle = w->handles[which], status = status_of(w, i, which);
		bool freed = handle_at(ARG(requests), which) != handle;
		uint32_t before;
		const struct mt_request *r = &mt.requests[find_request(handle, &before)];
		bool persistent = r->flags & MT_REUSABLE, wildcard = r->signature.peer == MT_ANY_SOURCE || r->signature.tag == MT_ANY_TAG;
		if (c->n && !c->index ? left_active(c, a, w, which, status) : !freed && !persistent) continue;
		if (!has_statuses && wildcard) mark_uncounted(MT_UNCOUNTED_RECEIVES);
		end_request(e, handle, status);
		if (freed && persistent) end_unseen(e, handle, MT_COMPLETED); /* Open MPI 4 frees one that failed */
	}
	if (reported(c, a, w->n, result)) return;
	for (size_t i = 0, room = c->index ? 1 : w->n; i < w->n && room; i++) {
		if (handle_at(ARG(requests), i) == w->handles[i]) continue;
		end_unseen(e, w->handles[i], MT_COMPLETED);
		room--;
	}
}

/* Whether an MPI_Waitall without statuses frees the requests that come after a failed one. MPICH and
 * its heirs do from the release that has MPI 4.1, and so does Intel MPI. */
static bool frees_the_rest(void) {
	char version[VERSION_TEXT_SIZE];
	int length;
	if (mt_abi.family == OPEN_MPI || QUERY(Get_library_version, version, &length)) return false;
	return mt_queries.Request_get_status_all || strstr(version, "Intel(R) MPI");
}

/* Given statuses, the MPICH family stops an MPI_Waitall at the first request that failed. This does
 * for the others what the library would have done without. The caller holds no lock. */
static void free_the_rest(struct entry *e, const struct call *c, const word *a, const struct wait *w) {
	size_t handle_size = mt_abi.handle_mask == UINT32_MAX ? sizeof(uint32_t) : sizeof(word);
	for (size_t i = 0; i < w->n; i++) {
		word handle = w->handles[i], address = ARG(requests) + i * handle_size;
		unsigned flags = flags_of(handle);
		if (handle_at(ARG(requests), i) != handle || !(flags & MT_ACTIVE) || flags & MT_REUSABLE) continue;
		/* To test a receive would raise its error too, and a collective can't be freed. */
		int complete = 0;
		if (!(flags & MT_RECEIVES)) QUERY(Test, address, &complete, mt_abi.status_ignore);
		if (!complete) QUERY(Request_free, address);
		bool locked = lock_shared();
		end_unseen(e, handle, complete ? MT_COMPLETED : MT_FREED);
		unlock_shared(locked);
	}
}

void mt_after_failed_wait(struct entry *e, const struct call *c, const word *a, struct wait w, int result) {
	int saved_errno = errno;
	bool stopped = w.substituted && is_waitall(c) && (!result || reported(c, a, w.n, result));
	bool locked = lock_shared();
	if (result) end_after_error(e, c, a, &w, result);
	unlock_shared(locked);
	if (stopped && frees_the_rest()) free_the_rest(e, c, a, &w);
	errno = saved_errno;
}
