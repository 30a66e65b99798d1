/* Finds the handles that a call makes and frees. */
#include "leaks.h"

#include "lifetimes.h"

static struct handle_change held_in(unsigned kind, word variable, word site) {
	word handle = !variable ? 0 : kind == MT_FILE ? *(const word *)variable : handle_at(variable, 0);
	return (struct handle_change){kind, handle, variable, site};
}

static struct handle_change freed_by(const struct call *c, const word *a, word site) {
	if (c->oldcomm) return held_in(MT_COMMUNICATOR, ARG(oldcomm), site);
	if (c->oldwin) return held_in(MT_WINDOW, ARG(oldwin), site);
	if (c->oldfile) return held_in(MT_FILE, ARG(oldfile), site);
	if (c->oldgroup) return held_in(MT_HANDLE_GROUP, ARG(oldgroup), site);
	if (c->oldtype) return held_in(MT_HANDLE_TYPE, ARG(oldtype), site);
	if (c->oldop) return held_in(MT_HANDLE_OP, ARG(oldop), site);
	if (c->class == REQUEST_FREE) return held_in(MT_PERSISTENT, ARG(requests), site);
	return (struct handle_change){0};
}

static struct handle_change made_by(const struct call *c, const word *a, word site) {
	if (c->newcomm || c->dup) return held_in(MT_COMMUNICATOR, c->dup ? ARG(dup) : ARG(newcomm), site);
	if (c->newwin) return held_in(MT_WINDOW, ARG(newwin), site);
	if (c->newfile) return held_in(MT_FILE, ARG(newfile), site);
	if (c->newgroup) return held_in(MT_HANDLE_GROUP, ARG(newgroup), site);
	if (c->newtype) return held_in(MT_HANDLE_TYPE, ARG(newtype), site);
	if (c->newop) return held_in(MT_HANDLE_OP, ARG(newop), site);
	if (c->request && c->persistent) return held_in(MT_PERSISTENT, ARG(request), site);
	return (struct handle_change){0};
}

/* A call may answer with a constant, which need not be freed. */
static bool is_constant(struct handle_change h) {
	if (h.kind == MT_COMMUNICATOR) return h.handle == mt_abi.comm_null;
	return h.kind == MT_HANDLE_GROUP && (h.handle == mt_abi.group_empty || h.handle == mt_abi.group_null);
}

/* Open MPI answers for MPI_PROC_NULL with a request that it may share. */
static bool may_be_shared(const struct call *c, const word *a) { return c->persistent && c->peer && c->class != COLLECTIVE && INT(peer) == mt_abi.proc_null; }

static void share_types(const struct call *c, word array, int64_t count) {
	for (int64_t i = 0; array && i < count; i++) mt_share_handle(c, MT_HANDLE_TYPE, handle_at(array, i));
}

/* Handles the calls that return datatypes which need not be new: MPICH counts a further reference,
 * and Open MPI makes a copy. Those for Fortran's kinds are predefined. */
static bool returns_known_types(const struct call *c, const word *a) {
	switch (c->func) {
	case FUNC_MPI_Type_get_contents: share_types(c, a[6], (int)a[3]); return true;
	case FUNC_MPI_Type_get_contents_c: share_types(c, a[8], a[4]); return true;
	case FUNC_MPI_File_get_view: share_types(c, a[2], 1), share_types(c, a[3], 1); return true;
	case FUNC_MPI_Type_create_f90_real:
	case FUNC_MPI_Type_create_f90_complex:
	case FUNC_MPI_Type_create_f90_integer: share_types(c, ARG(newtype), 1); return true;
	case FUNC_MPI_Type_commit: return true;
	default: return false;
	}
}

word mt_leaks_before(const struct call *c, const word *a) {
	struct handle_change freed = freed_by(c, a, 0);
	if (freed.handle) mt_announce_free(freed.kind, freed.handle);
	return freed.handle;
}

void mt_leaks_after(const struct call *c, const word *a, word site, int result, word freed_handle) {
	if (result || returns_known_types(c, a)) return;
	struct handle_change h = freed_handle ? freed_by(c, a, site) : made_by(c, a, site);
	if (freed_handle) h.handle = freed_handle;
	if (!h.handle || is_constant(h)) return;
	if (freed_handle) {
		mt_end_lifetime(c, h);
		return;
	}
	if (c->class != BOOKKEEPING && !mt_self->open) __atomic_add_fetch(&mt.header->making_calls, 1, __ATOMIC_RELAXED);
	if (may_be_shared(c, a)) h.site = 0;
	mt_begin_lifetime(c, h);
}
