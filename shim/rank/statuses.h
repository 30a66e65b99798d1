/* Where the statuses of a wait or test come from when the program ignores them, and what a failed
 * one has ended. Libraries handle a failed request differently once they are given statuses. */
#ifndef MPITRACE_STATUSES_H
#define MPITRACE_STATUSES_H

#include "requests.h"

/* A wait or test, after the library has returned from it. */
struct wait {
	const word *handles; /* as they were before */
	size_t n;
	word statuses;       /* 0 if they lie in the requests */
	bool substituted;    /* the library was given statuses that the program did not ask for */
};

/* The start of an Open MPI request's own part. Receives live in pools that last until MPI ends, so
 * this can still be read once the wait has freed one, until another receive begins. */
struct open_mpi_request {
	int source, tag, error, cancelled;
	size_t bytes;
	word complete;
	int state;
};
enum { OPEN_MPI_INACTIVE = 1 };

extern size_t mt_open_mpi_request_at; /* its offset from the handle; 0 while unknown */
bool mt_locate_open_mpi_request(void);
word mt_get_receive_statuses(const word *handles, size_t n, word statuses);
bool mt_is_pending(word status);
void mt_after_failed_wait(struct entry *e, const struct call *c, const word *a, struct wait w, int result);
bool mt_is_truncation(int result);

INLINE bool is_waitall(const struct call *c) { return c->n && !c->polls && !c->index && !c->outcount; }

INLINE const struct open_mpi_request *open_mpi_request(word handle) { return (const void *)(handle + mt_open_mpi_request_at); }

/* Chooses where the statuses will be, for a call that ignores them. room holds one for each request.
 * Given an array, Open MPI 5 reports errors that it otherwise leaves for later, and Open MPI 4 hides
 * those of persistent requests. */
INLINE void find_statuses(struct wait *w, const struct call *c, word *a, word room) {
	if (c->n && !c->index && mt_abi.family == OPEN_MPI && likely(mt_open_mpi_request_at || mt_locate_open_mpi_request())) {
		w->statuses = 0;
		if (likely(!mt.concurrent || LOAD(mt.header->threads) == 1)) return;
		/* Another thread could begin a receive in a request that has just been freed. */
		if (is_waitall(c)) {
			w->statuses = mt_get_receive_statuses(w->handles, w->n, room);
			return;
		}
	}
	w->statuses = ARG(status) = room;
	w->substituted = true;
}

/* The status of the i-th request that the call reports, which is request number `which` of the call. */
INLINE word status_of(const struct wait *w, size_t i, size_t which) {
	return w->statuses ? w->statuses + i * mt_abi.status_size : (word)open_mpi_request(w->handles[which]);
}

/* Whether a request that a call has reported is still active. After an error, MPI_Waitall may leave
 * some and yet return MPI_SUCCESS: Open MPI 5 if it has no statuses, MPICH after a user's handler. */
INLINE bool left_active(const struct call *c, const word *a, const struct wait *w, size_t which, word status) {
	word handle = w->handles[which];
	if (likely(handle_at(ARG(requests), which) != handle)) return false;
	uint32_t before;
	unsigned flags = mt.requests[find_request(handle, &before)].flags;
	if (!(flags & MT_ACTIVE)) return false;
	if (!(flags & MT_REUSABLE)) return true;
	if (mt_abi.family == OPEN_MPI && mt_open_mpi_request_at) return open_mpi_request(handle)->state != OPEN_MPI_INACTIVE;
	return unlikely(*(const int *)(status + mt_abi.status_tag + sizeof(int))) && mt_is_pending(status);
}

#endif
