/* The first one-sided accesses of each site, with what orders them, for the analysis to find
 * conflicts in. Leaving out an access, or part of one, can hide a conflict but never make one. */
#include "accesses.h"

#include <string.h>

#include "comms.h"
#include "footprint.h"
#include "groups.h"
#include "notes.h"
#include "types.h"

enum { MOST_PENDING = 128, MOST_OF_A_SITE = 128, SITE_BITS = 6, LOOK_BACK = 8 };

struct pending {
	uint64_t key;
	bool fetches, has_request;
	uint64_t waits; /* as it was issued */
	struct mt_access access;
};

struct access_log {
	uint64_t step; /* counts the calls that complete accesses */
	size_t count, room;
	struct pending *pending;
	uint8_t logged[1 << SITE_BITS]; /* by a hash of the site */
	int posts;
	bool fetches_open;
	uint32_t starts[]; /* by target */
};

/* What the rank can have learnt of the others' progress. */
static struct {
	struct mt_place passed; /* its last blocking collective */
	bool unaware;           /* nothing since then can have told it more */
	bool fetching;          /* it has asked for remote data since then */
	uint64_t fetches_open;  /* windows with a fetch that may still be under way */
	bool shares_memory;
	uint64_t lock; /* the one window and target that it has locked since then, or zero */
	uint64_t waits;
} order;

static int noted; /* of MT_MAX_ACCESSES */

static struct access_log *log_of(struct window *w) {
	if (!w->log) w->log = calloc(1, sizeof *w->log + w->size * sizeof *w->log->starts);
	return w->log;
}

void mt_free_access_log(struct window *w) {
	if (w->log) free(w->log->pending);
	free(w->log);
}

static uint64_t key_of_lock(word window, int target) { return mix(window, target); }

static void set_epoch(struct mt_access *access, const struct window *w, word handle) {
	int target = access->call.peer;
	uint8_t flags = w->targets[target];
	if (w->lock_all.function) {
		access->mode = MT_UNDER_LOCK_ALL;
	} else if (flags & TARGET_LOCKED) {
		access->mode = flags & TARGET_EXCLUSIVE ? MT_UNDER_EXCLUSIVE : MT_UNDER_SHARED;
	} else {
		access->mode = flags ? MT_UNDER_START : MT_UNDER_FENCE;
		access->epoch = flags ? w->log->starts[target] : w->fences;
	}
	/* To be granted any other lock is to learn that its last holder is done. */
	bool other_lock = order.lock && order.lock != key_of_lock(handle, w->lock_all.function ? MT_NO_PEER : target);
	if (order.unaware && !other_lock && !order.shares_memory && LOAD(mt.header->threads) == 1) access->knows = order.passed;
	access->issued = w->log->step;
}

/* Accesses of a loop become one with a stride. */
static bool continues(struct access_log *log, const struct pending *next) {
	for (size_t i = log->count; i-- > 0 && log->count - i <= LOOK_BACK;) {
		struct mt_access *last = &log->pending[i].access;
		if (log->pending[i].key != next->key || log->pending[i].waits != next->waits) continue;
		if (last->issued != next->access.issued || memcmp(&last->knows, &next->access.knows, sizeof last->knows)) return false;
		uint64_t distance = (uint64_t)next->access.disp - last->disp;
		if (last->repeats == 1) last->stride = distance;
		if (distance != (uint64_t)last->stride * last->repeats) return false;
		last->repeats++;
		return true;
	}
	return false;
}

static bool describe_bytes(struct mt_access *access, word type, int64_t count) {
	struct mt_datatype shape;
	if (count <= 0 || !mt_datatype(type, &shape)) return false;
	struct footprint f = {0};
	bool dense = shape.blocks == 1 && shape.size == shape.extent;
	mt_cover(&f, 0, dense || count < MT_ACCESS_RUNS ? count : MT_ACCESS_RUNS, type);
	bool known = mt_settle(&f);
	for (; known && access->run_count < f.count && access->run_count < MT_ACCESS_RUNS; access->run_count++)
		access->runs[access->run_count] = (struct mt_run){f.runs[access->run_count].start, f.runs[access->run_count].length};
	mt_drop_footprint(&f);
	access->basic_type = mt_basic_type_code(type);
	access->element = shape.constructors || !dense ? 0 : shape.size;
	return access->run_count;
}

static void add_pending(struct access_log *log, const struct pending *p) {
	if (log->count == log->room) {
		size_t room = log->room ? 2 * log->room : 4;
		struct pending *larger = room <= MOST_PENDING ? realloc(log->pending, room * sizeof *larger) : NULL;
		if (!larger) return;
		log->pending = larger;
		log->room = room;
	}
	log->pending[log->count++] = *p;
}

void mt_log_access(struct window *w, const struct call *c, const word *a, const struct mt_slot *slot, uint64_t key) {
	word site = slot->signature.site;
	struct pending p = {
		.key = key, .fetches = c->into, .has_request = c->request,
		.access = {.call = {site, w->id, c->func, INT(peer)}, .op = slot->signature.op, .disp = ARG(disp), .repeats = 1},
	};
	bool locked = lock_shared(), wanted = false;
	struct access_log *log = log_of(w);
	if (c->into) order.fetching = true;
	if (c->into && !(log && log->fetches_open)) order.fetches_open++;
	if (c->into && log) log->fetches_open = true;
	if (log && !w->unsure && noted < MT_MAX_ACCESSES) {
		set_epoch(&p.access, w, HANDLE(win));
		p.waits = c->request ? order.waits : 0;
		uint8_t *logged = &log->logged[mix(0, site) >> (64 - SITE_BITS)];
		wanted = !continues(log, &p) && *logged < MOST_OF_A_SITE;
		*logged += wanted;
	}
	unlock_shared(locked);
	if (!wanted || !describe_bytes(&p.access, c->ttype ? HANDLE(ttype) : HANDLE(type), c->tcount ? COUNT(tcount) : 1)) return;
	locked = lock_shared();
	if (log->step == p.access.issued) add_pending(log, &p);
	unlock_shared(locked);
}

/* Notes the pending accesses that a call completes: those to a target, or to all if that is negative. */
static void complete(struct access_log *log, int target, bool locally, bool by_wait) {
	size_t left = 0;
	for (size_t i = 0; i < log->count; i++) {
		struct pending *p = &log->pending[i];
		if ((target >= 0 && p->access.call.peer != target) || (locally && !p->fetches) || (by_wait && !p->has_request)) {
			if (left != i) log->pending[left] = *p;
			left++;
		} else if (noted < MT_MAX_ACCESSES && mt_notes_have_spare_room()) {
			noted++;
			p->access.completed = log->step;
			p->access.outlasts = order.passed;
			mt_note(MT_NOTE_ACCESS, &p->access, sizeof p->access / 8, NULL, 0);
		}
	}
	log->count = left;
	log->step++;
}

void mt_complete_accesses(struct window *w, const struct call *c, const word *a) {
	bool completes = c->class == FLUSH || c->class == UNLOCK || c->class == WIN_COMPLETE || c->func == FUNC_MPI_Win_fence;
	bool locally = c->func == FUNC_MPI_Win_flush_local || c->func == FUNC_MPI_Win_flush_local_all;
	bool locked = lock_shared();
	/* Which requests a wait ends is not followed, so it is taken to end all. */
	if (w->log && c->class == WAIT) complete(w->log, -1, true, true);
	if (w->log && completes && !w->unsure) complete(w->log, c->peer ? INT(peer) : -1, locally, false);
	if (w->log && completes && w->log->fetches_open && (!c->peer || (!w->lock_all.function && w->locks == 1))) {
		w->log->fetches_open = false;
		order.fetches_open--;
	}
	unlock_shared(locked);
}

void mt_count_exposures(struct window *w, const struct call *c, const word *a) {
	if (c->class != WIN_START && c->class != WIN_POST) return;
	struct words group = {0};
	if (c->class == WIN_POST) mt_append_group(&group, HANDLE(group));
	bool locked = lock_shared();
	struct access_log *log = log_of(w);
	int targets = 0;
	if (!log) w->unsure = true;
	for (int i = 0; log && c->class == WIN_START && i < w->size; i++) {
		log->starts[i] += w->targets[i] != 0;
		targets += w->targets[i] != 0;
	}
	if (targets > 1) order.unaware = false; /* it may have waited for another target's post */
	/* The posts that are noted must be the first ones, with none missing. */
	if (log && c->class == WIN_POST && (group.failed || group.length > 2 * MT_MAX_POSTS || !mt_notes_have_spare_room())) log->posts = MT_MAX_POSTS;
	if (log && c->class == WIN_POST && log->posts < MT_MAX_POSTS) {
		log->posts++;
		mt_note(MT_NOTE_POST, &w->id, 1, group.at, 8 * group.length);
	}
	unlock_shared(locked);
	free(group.at);
}

void mt_follow_order(const struct call *c, const word *a, int result) {
	bool blocks_all = c->class == COLLECTIVE && !result && !c->request && !c->neighbors;
	const struct comm *comm = blocks_all && (c->comm || c->win) ? mt_comm_of(mt_target(c, a)) : NULL;
	bool locked = lock_shared();
	if (c->plain == FUNC_MPI_Win_allocate_shared) order.shares_memory = true;
	if (c->class == WAIT) order.waits++;
	if (comm && !comm->inter) {
		order.passed = (struct mt_place){comm->id, comm->collectives};
		order.unaware = true;
		order.lock = 0;
		order.fetching = order.fetches_open;
	} else if (c->class == LOCK) {
		uint64_t lock = key_of_lock(HANDLE(win), c->peer ? INT(peer) : MT_NO_PEER);
		if (order.lock && order.lock != lock) order.unaware = false;
		order.lock = lock;
	} else if (c->class == FLUSH || c->class == UNLOCK || c->class == WIN_COMPLETE) {
		if (order.fetching) order.unaware = false;
	} else if (c->class != ONE_SIDED && c->class != BOOKKEEPING && c->class != WIN_START) {
		order.unaware = false;
	}
	unlock_shared(locked);
}
