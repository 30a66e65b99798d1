/* Under --check: which calls lend a buffer to the library, and which get it back.
 *
 * Libraries give one handle to all requests that completed at once, so a wait may mean any of them.
 * The first wait checks them all, while all are still lent, and then ends them all.
 *
 * The lock is always taken, since a program under check may call from threads that it must not. */
#include "buffers.h"

#include "callers.h"
#include "comms.h"
#include "loans.h"
#include "notes.h"
#include "operands.h"
#include "sites.h"
#include "types.h"

/* What a thread carries from before a call to after it. */
static __thread struct {
	struct loan *lent[2];
	bool waiting;
} thread __attribute__((tls_model("initial-exec")));

#define EACH_LOAN(l, holder, handle) for (struct loan *l = mt_first_loan(holder, handle), *next; l && (next = l->links[holder].next, true); l = next)

word mt_buffers_site(word site) {
	site = mt_with_callers(site);
	if (is_address(site)) mt_note_module(site); /* now, since a breach is reported under the lock */
	return site;
}

static size_t requests_of(const struct call *c, const word *a) { return !ARG(requests) ? 0 : !c->n ? 1 : INT(n) > 0 ? INT(n) : 0; }
static word target_of(const struct call *c, const word *a) { return mix(mix(0, HANDLE(win)), INT(peer)); }

static void settle(struct footprint *f, struct mt_side side) {
	if (mt_settle(f)) return;
	mt_count_unfollowed(side);
	mt_drop_footprint(f);
}

static bool intersect(const struct footprint *f, const struct footprint *g) {
	for (const struct run *x = f->runs, *y = g->runs; x < f->runs + f->count && y < g->runs + g->count;) {
		if (x->start + x->length <= y->start)
			x++;
		else if (y->start + y->length <= x->start)
			y++;
		else
			return true;
	}
	return false;
}

/* Equal addresses and overlapping displacements are left to the checks of arguments, which every run has. */
static bool check_call(const struct call *c, const word *a, const struct operands *o, struct mt_side side) {
	if (o->written.overlaps_itself && !c->rdispls && !c->both) mt_breach("receive-type-overlaps", side, NO_SIDE);
	if (!intersect(&o->read, &o->written)) return o->written.overlaps_itself;
	if (ARG(from) != ARG(into)) mt_breach("buffers-of-a-call-overlap", side, NO_SIDE);
	return true;
}

static void prepare(struct loan *l) {
	if (!mt_check_access(l->side, &l->bytes, l->written)) mt_remember_contents(l);
}

/* A partitioned send lends each partition only as it is marked ready. */
static void keep_first_partition(struct loan *l, const struct call *c, const word *a) {
	struct mt_datatype shape = {0};
	mt_datatype(HANDLE(type), &shape);
	l->parts = INT(parts);
	l->stride = (uint64_t)COUNT(count) * shape.extent;
	mt_drop_footprint(&l->bytes);
	mt_cover(&l->bytes, ARG(from), COUNT(count), HANDLE(type));
	settle(&l->bytes, l->side);
}

static void begin_transfer(const struct call *c, const word *a, word site, const struct comm *comm, struct operands o) {
	struct mt_side side = side_of(c, site, comm ? comm->id : 0);
	if (c->peer && c->class != COLLECTIVE && INT(peer) >= 0) side.peer = INT(peer);
	settle(&o.read, side);
	settle(&o.written, side);
	if (c->class == ONE_SIDED && intersect(&o.read, &o.written)) mt_drop_footprint(&o.read); /* a result may replace what it is compared with */
	bool faulty = check_call(c, a, &o, side);
	for (int written = 0; written < 2; written++) {
		struct footprint *bytes = written ? &o.written : &o.read;
		struct loan *l = NULL;
		if (c->request || c->class == ONE_SIDED)
			l = thread.lent[written] = faulty ? NULL : mt_new_loan(side, bytes, written);
		else
			mt_check_access(side, bytes, written);
		mt_drop_footprint(bytes);
		if (!l) continue;
		l->written_once = c->class != COLLECTIVE && !c->file && !c->both;
		if (c->parts && !written) keep_first_partition(l, c, a);
		if (!c->persistent) prepare(l);
	}
}

/* Lists what a call has lent, or with no call drops it. */
static void finish_transfer(const struct call *c, const word *a) {
	for (int i = 0; i < 2; i++) {
		struct loan *l = thread.lent[i];
		thread.lent[i] = NULL;
		if (!l) continue;
		if (!c) {
			mt_end_loan(l);
			continue;
		}
		if (c->request) mt_list_loan(l, l->parts ? BY_PARTITIONS : BY_REQUEST, handle_at(ARG(request), 0));
		if (c->win) mt_list_loan(l, BY_WINDOW, HANDLE(win));
		if (c->win) mt_list_loan(l, BY_TARGET, target_of(c, a));
		if ((l->persistent = c->persistent)) continue;
		mt_look_at_loan(l, l->side);
		mt_activate_loan(l);
	}
}

static void start(word request) {
	EACH_LOAN(l, BY_REQUEST, request) {
		if (!l->persistent || l->intervals) continue;
		prepare(l);
		mt_activate_loan(l);
	}
}

static void lend_partition(const struct loan *first, word request, int64_t part, struct mt_side side) {
	if (part < 0 || part >= first->parts) return;
	struct footprint bytes = mt_shifted(&first->bytes, (uint64_t)part * first->stride);
	settle(&bytes, side);
	struct loan *l = mt_new_loan(side, &bytes, false);
	mt_drop_footprint(&bytes);
	if (!l) return;
	prepare(l);
	mt_list_loan(l, BY_REQUEST, request);
	mt_activate_loan(l);
}

static void lend_partitions(const struct call *c, const word *a, word site) {
	word request = HANDLE(partitioned);
	const struct loan *first = mt_first_loan(BY_PARTITIONS, request);
	if (!first) return;
	struct mt_side side = side_of(c, site, first->side.comm);
	if (c->partitions) {
		for (int i = 0; ARG(partitions) && i < INT(n); i++) lend_partition(first, request, ((const int *)ARG(partitions))[i], side);
	} else if (INT(first) >= 0) {
		for (int i = INT(first), last = c->last ? INT(last) : i; i <= last && i < first->parts; i++) lend_partition(first, request, i, side);
	}
}

static void give_up(enum holder holder, word handle, bool freed) {
	EACH_LOAN(l, holder, handle) {
		if (freed) l->persistent = false;
		mt_end_loan(l);
	}
}

static void give_up_request(word request, bool freed) {
	give_up(BY_REQUEST, request, freed);
	if (freed) give_up(BY_PARTITIONS, request, true);
}

static void give_up_requests(const struct call *c, const word *a) {
	for (size_t i = 0, n = requests_of(c, a); i < n; i++) give_up_request(handle_at(ARG(requests), i), c->class == REQUEST_FREE);
}

/* A wait that needs all its requests checks them first, since it may never return. Any other looks
 * at receive buffers ever more rarely, so that a loop of tests stays cheap. */
static void before_wait(const struct call *c, const word *a, struct mt_side now) {
	bool needs_all = !c->polls && !c->index && !c->outcount;
	for (size_t i = 0, n = requests_of(c, a); i < n; i++) {
		struct loan *first = mt_first_loan(BY_REQUEST, handle_at(ARG(requests), i));
		if (!first || first->awaited) continue;
		uint64_t polls = first->polls++;
		if (!needs_all && polls & (polls - 1)) continue;
		first->awaited = needs_all;
		for (struct loan *l = first; l; l = l->links[BY_REQUEST].next) (needs_all ? mt_verify_loan : mt_look_at_loan)(l, now);
	}
}

void mt_buffers_ended(const struct call *c, word handle, word site) {
	pthread_mutex_lock(&mt_mutex);
	EACH_LOAN(l, BY_REQUEST, handle) {
		mt_verify_loan(l, side_of(c, site, 0));
		mt_end_loan(l);
	}
	pthread_mutex_unlock(&mt_mutex);
}

void mt_buffers_lose_track(void) {
	pthread_mutex_lock(&mt_mutex);
	mt_end_all_loans();
	pthread_mutex_unlock(&mt_mutex);
}

static bool completes_accesses(const struct call *c) {
	return c->class == FLUSH || c->class == UNLOCK || c->class == WIN_COMPLETE || c->plain == FUNC_MPI_Win_fence;
}

static void verify_accesses(const struct call *c, const word *a, word site, bool completed) {
	enum holder holder = c->peer ? BY_TARGET : BY_WINDOW;
	EACH_LOAN(l, holder, c->peer ? target_of(c, a) : HANDLE(win)) {
		mt_verify_loan(l, side_of(c, site, l->side.comm));
		if (completed) mt_end_loan(l);
	}
}

/* These calls can tell the program that a buffer, or a part of it, is its own again. */
static void give_up_inquired(const struct call *c, const word *a) {
	switch (c->plain) {
	case FUNC_MPI_Request_get_status: case FUNC_MPI_Parrived: give_up(BY_REQUEST, a[0] & mt_abi.handle_mask, false); break;
	case FUNC_MPI_Request_get_status_all: case FUNC_MPI_Request_get_status_any: case FUNC_MPI_Request_get_status_some:
		for (int i = 0; a[1] && i < (int)a[0]; i++) give_up(BY_REQUEST, handle_at(a[1], i), false);
	}
}

void mt_buffers_before(const struct call *c, const word *a, word site) {
	bool transfers = c->from || c->into || c->both;
	const struct comm *comm = transfers ? mt_comm_of(mt_target(c, a)) : NULL;
	struct operands operands = transfers ? mt_operands(c, a, comm) : (struct operands){0}; /* it may ask the library */
	pthread_mutex_lock(&mt_mutex);
	/* An error handler may have left the last call by an exception. */
	finish_transfer(NULL, NULL);
	if (thread.waiting) mt_end_all_loans();
	thread.waiting = c->class == WAIT;

	if (transfers) begin_transfer(c, a, site, comm, operands);
	if (c->class == WAIT) before_wait(c, a, side_of(c, site, 0));
	if (c->class == CANCEL || c->class == REQUEST_FREE) give_up_requests(c, a);
	for (size_t i = 0; c->class == START && i < requests_of(c, a); i++) start(handle_at(ARG(requests), i));
	if (c->partitioned) lend_partitions(c, a, site);
	if (completes_accesses(c)) verify_accesses(c, a, site, false);
	if (c->oldwin && ARG(oldwin)) give_up(BY_WINDOW, handle_at(ARG(oldwin), 0), true);
	pthread_mutex_unlock(&mt_mutex);
}

void mt_buffers_after(const struct call *c, const word *a, word site, int result) {
	pthread_mutex_lock(&mt_mutex);
	thread.waiting = false;
	if (c->persistent && !result) give_up_request(handle_at(ARG(request), 0), true); /* a failed wait may have freed the handle's last request */
	finish_transfer(result ? NULL : c, a);
	if (result && c->class == START) mt_end_all_loans(); /* which of them began is unknown */
	for (size_t i = 0; c->class == START && i < requests_of(c, a); i++)
		EACH_LOAN(l, BY_REQUEST, handle_at(ARG(requests), i)) mt_look_at_loan(l, l->side);
	if (completes_accesses(c)) verify_accesses(c, a, site, true);
	if (c->polls && (result || *(const int *)(c->flag ? ARG(flag) : ARG(outcount)) > 0)) give_up_inquired(c, a);
	pthread_mutex_unlock(&mt_mutex);
}

void mt_buffers_nested(const struct call *c, const word *a) {
	pthread_mutex_lock(&mt_mutex);
	if (c->requests) give_up_requests(c, a);
	if (completes_accesses(c)) give_up(BY_WINDOW, HANDLE(win), true);
	give_up_inquired(c, a);
	pthread_mutex_unlock(&mt_mutex);
}
