/* The life of windows, their memory, and the arguments that only their calls have. */
#include "windows.h"

#include "comms.h"
#include "notes.h"

static struct window *windows;

static struct window *window_of(const struct call *c, const word *a) {
	struct comm *comm = c->win || c->oldwin ? mt_comm_of(mt_target(c, a)) : NULL;
	return comm ? comm->window : NULL;
}

static int64_t unit_of(const struct call *c, const word *a) { return c->unit ? COUNT(unit) : 1; }

static int allowed_assertions(const struct call *c) {
	int nocheck = mt_abi.modes.nocheck, exposing = mt_abi.modes.nostore | mt_abi.modes.noput;
	if (c->func == FUNC_MPI_Win_fence) return exposing | mt_abi.modes.noprecede | mt_abi.modes.nosucceed;
	return c->class == WIN_POST ? nocheck | exposing : nocheck;
}

static void check_arguments(const struct call *c, const word *a, struct mt_side call) {
	int64_t size = c->size ? (int64_t)ARG(size) : 0;
	if (size < 0) mt_breach("window-size-negative", call, NO_SIDE, size);
	if (unit_of(c, a) <= 0) mt_breach("window-unit-not-positive", call, NO_SIDE, unit_of(c, a));
	/* A window from MPI_BOTTOM on is an old way to reach any address, and is then very large. */
	if (c->base && !ARG(base) && size > 0 && size < INT32_MAX) mt_breach("window-without-memory", call, NO_SIDE, size);
	if (c->lock && INT(lock) != mt_abi.lock_exclusive && INT(lock) != mt_abi.lock_shared) mt_breach("lock-type-unknown", call, NO_SIDE, INT(lock));
	if (c->assertion && INT(assertion) & ~allowed_assertions(c)) mt_breach("assertion-unknown", call, NO_SIDE, INT(assertion));
}

static void add_window(const struct call *c, const word *a, word site) {
	struct comm *comm = mt_comm_of((struct target){MT_WINDOW, handle_at(ARG(newwin), 0)});
	struct window *w = comm ? calloc(1, sizeof *w + comm->size) : NULL;
	if (!w) return;
	w->id = comm->id;
	w->size = comm->size;
	w->regions = c->size ? MT_MAX_REGIONS + 1 : 0;
	bool locked = lock_shared();
	if ((w->next = windows)) windows->link = &w->next;
	*(w->link = &windows) = w;
	comm->window = w;
	unlock_shared(locked);
	struct mt_region note = {.call = side_of(c, site, w->id), .size = c->size ? ARG(size) : 0, .unit = unit_of(c, a)};
	if (mt_notes_have_spare_room()) mt_note(MT_NOTE_REGION, &note, sizeof note / 8, NULL, 0);
}

static void remove_window(struct window *w) {
	bool locked = lock_shared();
	if ((*w->link = w->next)) w->next->link = w->link;
	unlock_shared(locked);
	mt_free_access_log(w);
	free(w);
}

/* One region more than the agent keeps tells it that the list is not whole. */
static void attach(struct window *w, const struct call *c, const word *a) {
	if (LOAD(w->regions) > MT_MAX_REGIONS) return;
	__atomic_add_fetch(&w->regions, 1, __ATOMIC_RELAXED);
	struct mt_region note = {.call = side_of(c, 0, w->id), .start = ARG(base), .size = ARG(size)};
	mt_note(MT_NOTE_REGION, &note, sizeof note / 8, NULL, 0);
}

struct window *mt_windows_before(const struct call *c, const word *a, word site) {
	struct window *w = window_of(c, a);
	check_arguments(c, a, side_of(c, site, w ? w->id : 0));
	if (w && c->func == FUNC_MPI_Win_attach) attach(w, c, a);
	if (w && mt.checking) mt_complete_accesses(w, c, a);
	if (w) mt_epochs_before(w, c, a, site);
	return w;
}

void mt_windows_after(const struct call *c, const word *a, word site, int result, struct window *w) {
	if (result) {
		if (w) mt_doubt_epochs(w);
	} else if (c->newwin) {
		add_window(c, a, site);
	} else if (w && c->oldwin) {
		remove_window(w);
	} else if (w) {
		mt_epochs_after(w, c, a, site);
		if (mt.checking) mt_count_exposures(w, c, a);
	} else if (c->class == FINALIZE && LOAD(mt.header->finalized)) {
		/* Not before, since the callbacks of MPI_COMM_SELF may still end epochs. */
		for (w = windows; w; w = w->next) mt_epochs_before(w, c, a, site);
	}
}

void mt_windows_follow(const struct call *c, const word *a, int result) {
	if (c->class == WAIT) {
		bool locked = lock_shared();
		for (struct window *w = windows; w; w = w->next) mt_complete_accesses(w, c, a);
		unlock_shared(locked);
	}
	mt_follow_order(c, a, result);
}

/* A call on the open call's own window is the library's or another tool's way to make that call. */
void mt_windows_miss(const struct mt_thread *t, const struct call *c, const word *a) {
	struct window *w = window_of(c, a);
	if (!w) return;
	const struct mt_signature *open = &t->slots[t->open - 1].signature;
	if (c->func == FUNC_MPI_Win_attach)
		attach(w, c, a);
	else if (open->comm != w->id)
		mt_doubt_epochs(w);
}
