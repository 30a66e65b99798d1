/* The access and exposure epochs of a window, and the calls that don't fit them. */
#include "epochs.h"

#include "groups.h"

/* A breach is found under the lock, and reported outside it. */
struct verdict {
	const char *rule;
	struct mt_side other;
};

#define IN_ORDER ((struct verdict){0})
#define BREAKS(rule, other) ((struct verdict){rule, other})

static struct mt_side side_at(const struct window *w, const struct call *c, const word *a, word site) {
	struct mt_side side = side_of(c, site, w->id);
	if (c->peer && is_target(w, INT(peer))) side.peer = INT(peer);
	return side;
}

static void settle(struct window *w) { PUBLISH(w->open_to_all, w->unsure || w->lock_all.function || w->unfenced.function); }

void mt_doubt_epochs(struct window *w) {
	bool locked = lock_shared();
	w->unsure = true;
	settle(w);
	unlock_shared(locked);
}

/* What follows a first breach is mostly its result, so a window has only one. */
static void conclude(struct window *w, struct verdict verdict, struct mt_side call, bool locked) {
	bool news = verdict.rule && !w->unsure;
	if (news) w->unsure = true;
	settle(w);
	unlock_shared(locked);
	if (news) mt_breach(verdict.rule, call, verdict.other, 0);
}

/* Only the latest lock's call is kept, and it may have been released before an earlier one. */
static struct mt_side held_lock(const struct window *w, int target) {
	struct mt_side lock = w->lock;
	bool held = is_target(w, lock.peer) && w->targets[lock.peer] & TARGET_LOCKED && (target < 0 || target == lock.peer);
	return held ? lock : NO_SIDE;
}

static bool is_passive(const struct window *w) { return w->locks || w->lock_all.function; }

static struct mt_side passive_opener(const struct window *w) { return w->locks ? held_lock(w, -1) : w->lock_all; }

static struct verdict judge_access(struct window *w, const struct call *c, struct mt_side call) {
	uint8_t target = w->targets[call.peer];
	if (w->lock_all.function || target & TARGET_LOCKED) return IN_ORDER;
	if (w->locks) return BREAKS("access-to-unlocked", held_lock(w, -1));
	if (w->start.function && !(target & TARGET_STARTED)) return BREAKS("access-outside-group", w->start);
	if (!w->start.function && !w->fenced) return w->fences ? BREAKS("access-after-last-fence", w->fence) : BREAKS("access-without-epoch", NO_SIDE);
	if (c->request) return BREAKS("request-in-active-epoch", w->start.function ? w->start : w->fence);
	if (!w->start.function && !w->unfenced.function) w->unfenced = call;
	return IN_ORDER;
}

void mt_check_access_epoch(struct window *w, const struct call *c, const word *a, word site) {
	if (!is_target(w, INT(peer))) return;
	struct mt_side call = side_at(w, c, a, site);
	bool locked = lock_shared();
	conclude(w, judge_access(w, c, call), call, locked);
}

/* Of a call that begins an access epoch. Only locks of different targets may overlap. */
static struct verdict begin_access(const struct window *w, const struct call *c, int target) {
	if (w->unfenced.function) return BREAKS("epoch-inside-fence", w->unfenced);
	if (w->start.function) return BREAKS("epoch-inside-start", w->start);
	if (c->lock && !w->lock_all.function) return w->targets[target] & TARGET_LOCKED ? BREAKS("locked-twice", held_lock(w, target)) : IN_ORDER;
	return is_passive(w) ? BREAKS("epoch-inside-lock", passive_opener(w)) : IN_ORDER;
}

static struct verdict fence(struct window *w, int assertion) {
	struct mt_side unfenced = w->unfenced;
	w->unfenced = NO_SIDE;
	if (is_passive(w)) return BREAKS("epoch-inside-lock", passive_opener(w));
	if (w->start.function) return BREAKS("epoch-inside-start", w->start);
	if (w->post.function) return BREAKS("epoch-inside-post", w->post);
	return unfenced.function && assertion & mt_abi.modes.noprecede ? BREAKS("false-noprecede", unfenced) : IN_ORDER;
}

static struct verdict unlock(struct window *w, const struct call *c, int target) {
	if (c->peer ? !(w->targets[target] & TARGET_LOCKED) : !w->lock_all.function) return BREAKS("unlock-without-lock", passive_opener(w));
	if (c->peer) {
		PUBLISH(w->targets[target], 0);
		w->locks--;
	} else {
		w->lock_all = NO_SIDE;
	}
	return IN_ORDER;
}

static struct verdict flush(const struct window *w, const struct call *c, int target) {
	bool covered = c->peer ? w->lock_all.function || w->targets[target] & TARGET_LOCKED : is_passive(w) || w->locked_nobody;
	return covered ? IN_ORDER : BREAKS("flush-without-lock", passive_opener(w));
}

static struct verdict complete(struct window *w) {
	if (!w->start.function) return BREAKS("complete-without-start", NO_SIDE);
	w->start = NO_SIDE;
	__builtin_memset(w->targets, 0, w->size);
	return IN_ORDER;
}

/* Of MPI_Win_free and MPI_Finalize. */
static struct verdict leave(const struct window *w) {
	if (is_passive(w)) return BREAKS("lock-left-open", passive_opener(w));
	if (w->start.function) return BREAKS("start-left-open", w->start);
	if (w->post.function) return BREAKS("post-left-open", w->post);
	return w->unfenced.function ? BREAKS("fence-left-open", w->unfenced) : IN_ORDER;
}

static struct verdict synchronize(struct window *w, const struct call *c, const word *a, int target) {
	if (c->oldwin || c->class == FINALIZE) return leave(w);
	if (c->func == FUNC_MPI_Win_fence) return fence(w, INT(assertion));
	switch (c->class) {
	case LOCK: case WIN_START: return begin_access(w, c, target);
	case UNLOCK: return unlock(w, c, target);
	case FLUSH: return flush(w, c, target);
	case WIN_COMPLETE: return complete(w);
	case WIN_POST: return w->post.function ? BREAKS("epoch-inside-post", w->post) : IN_ORDER;
	case WIN_WAIT:
		if (!w->post.function) return BREAKS("wait-without-post", NO_SIDE);
		if (!c->polls) w->post = NO_SIDE;
		return IN_ORDER;
	default: return IN_ORDER;
	}
}

void mt_epochs_before(struct window *w, const struct call *c, const word *a, word site) {
	if (c->peer && !is_target(w, INT(peer))) return;
	struct mt_side call = side_at(w, c, a, site);
	bool locked = lock_shared();
	conclude(w, synchronize(w, c, a, call.peer), call, locked);
}

static void mark_started(struct window *w, word handle, word group) {
	int size = 0;
	word members = 0;
	bool known = !QUERY(Group_size, group, &size);
	int *ranks = known && size ? malloc(2 * sizeof *ranks * size) : NULL;
	if (size) known = ranks && mt_queries.Win_get_group && !QUERY(Win_get_group, handle, &members);
	for (int i = 0; known && i < size; i++) ranks[i] = i;
	if (known && size) known = !QUERY(Group_translate_ranks, group, size, ranks, members, ranks + size);
	if (members) QUERY(Group_free, &members);
	for (int i = 0; known && i < size; i++)
		if (is_target(w, ranks[size + i])) PUBLISH(w->targets[ranks[size + i]], TARGET_STARTED);
	if (!known) mt_doubt_epochs(w);
	free(ranks);
}

void mt_epochs_after(struct window *w, const struct call *c, const word *a, word site) {
	struct mt_side call = side_at(w, c, a, site);
	if (c->class == WIN_START) mark_started(w, HANDLE(win), HANDLE(group));
	bool locked = lock_shared();
	if (c->func == FUNC_MPI_Win_fence) {
		w->fence = call;
		w->fences++;
		w->fenced = !(INT(assertion) & mt_abi.modes.nosucceed);
	} else if (c->lock && call.peer == MT_NO_PEER) {
		w->locked_nobody = true;
	} else if (c->lock) {
		w->lock = call;
		w->locks++;
		PUBLISH(w->targets[call.peer], TARGET_LOCKED | (INT(lock) == mt_abi.lock_shared ? 0 : TARGET_EXCLUSIVE));
	} else if (c->class == LOCK) {
		w->lock_all = call;
	} else if (c->class == WIN_START) {
		w->start = call;
	} else if (c->class == WIN_POST) {
		w->post = call;
	} else if (c->class == WIN_WAIT && c->polls && *(const int *)ARG(flag)) {
		w->post = NO_SIDE;
	}
	settle(w);
	unlock_shared(locked);
}
