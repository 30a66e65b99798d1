/* Whether a handle may be used. One that we never saw being made counts as valid. */
#include "validity.h"

#include "comms.h"
#include "extensions.h"
#include "groups.h"
#include "lifetimes.h"

enum { KINDS = 8 };
_Static_assert(MT_HANDLE_GROUP < +KINDS && MT_HANDLE_TYPE < +KINDS && MT_HANDLE_OP < +KINDS, "raise KINDS");

/* A free leaves a null handle behind, so the latest is worth showing beside the use of one. */
static struct mt_side latest_free[KINDS];

struct checked mt_checked(const struct call *c, const word *a, word site) { return (struct checked){c, a, site, mt_comm_of(mt_target(c, a))}; }

static word null_of(unsigned kind) {
	switch (kind) {
	case MT_COMMUNICATOR: return mt_abi.comm_null;
	case MT_WINDOW: return mt_abi.win_null;
	case MT_FILE: return mt_abi.file_null;
	case MT_HANDLE_GROUP: return mt_abi.group_null;
	case MT_HANDLE_TYPE: return mt_abi.type_null;
	default: return mt_abi.op_null;
	}
}

bool mt_is_bad_handle(const struct checked *k, unsigned kind, unsigned place, int64_t nth, word handle) {
	if (handle == null_of(kind)) {
		bool locked = lock_shared();
		struct mt_side freed = latest_free[kind];
		unlock_shared(locked);
		mt_breach("null-handle", THIS_CALL, freed, place, nth);
		return true;
	}
	if (!handle) return FORBID("unset-handle", place, nth);
	struct lifetime life = mt_lifetime(kind, handle);
	if (life.state != FREED || mt_may_be_made_unseen(kind)) return false;
	mt_breach("freed-handle", THIS_CALL, ((struct mt_side){life.freed, 0, life.freed_by, MT_NO_PEER}), place, nth);
	return true;
}

bool mt_is_bad_transfer_type(const struct checked *k, unsigned place, int64_t nth, word type) {
	if (mt_is_bad_handle(k, MT_HANDLE_TYPE, place, nth, type)) return true;
	if (!mt_find(UNCOMMITTED, type) || LOAD(mt.header->inexact)) return false;
	struct lifetime life = mt_lifetime(MT_HANDLE_TYPE, type);
	if (life.state != LIVE) return false;
	mt_breach("uncommitted-type", THIS_CALL, ((struct mt_side){life.made, 0, life.made_by, MT_NO_PEER}), place, nth);
	return true;
}

bool mt_is_predefined_op(word op) {
	for (unsigned i = 0; i < PREDEFINED_OPS; i++)
		if (op == mt_abi.ops[i]) return true;
	return false;
}

/* MPI_GROUP_EMPTY is none: constructors return it, and programs free what those return. */
static bool is_predefined(unsigned kind, word handle) {
	if (kind == MT_COMMUNICATOR) return handle == mt_abi.comm_world || handle == mt_abi.comm_self;
	if (kind == MT_HANDLE_TYPE) return LOAD(mt_world_group) && mt_lifetime(kind, handle).state != LIVE && mt_is_predefined_type(handle);
	return kind == MT_HANDLE_OP && mt_is_predefined_op(handle);
}

static bool uses_bad(const struct checked *k, unsigned kind, unsigned place) {
	return place && mt_is_bad_handle(k, kind, place, 0, k->a[place - 1] & (kind == MT_FILE ? UINTPTR_MAX : mt_abi.handle_mask));
}

static bool frees_bad(const struct checked *k, unsigned kind, unsigned place) {
	if (!place) return false;
	if (is_null_pointer(k, place)) return true;
	word handle = kind == MT_FILE ? *(const word *)k->a[place - 1] : handle_at(k->a[place - 1], 0);
	if (mt_is_bad_handle(k, kind, place, 0, handle)) return true;
	if (is_predefined(kind, handle)) return FORBID("predefined-freed", place);
	bool locked = lock_shared();
	latest_free[kind] = side_of(k->c, k->site, 0);
	unlock_shared(locked);
	return false;
}

bool mt_has_bad_handle(const struct checked *k) {
	const struct call *c = k->c;
	return uses_bad(k, MT_COMMUNICATOR, c->comm) || uses_bad(k, MT_WINDOW, c->win) || uses_bad(k, MT_FILE, c->file) ||
	       uses_bad(k, MT_HANDLE_GROUP, c->group) || uses_bad(k, MT_HANDLE_GROUP, c->subgroup) ||
	       uses_bad(k, MT_HANDLE_GROUP, c->ingroup) || uses_bad(k, MT_HANDLE_GROUP, c->ingroup2) ||
	       frees_bad(k, MT_COMMUNICATOR, c->oldcomm) || frees_bad(k, MT_WINDOW, c->oldwin) || frees_bad(k, MT_FILE, c->oldfile) ||
	       frees_bad(k, MT_HANDLE_GROUP, c->oldgroup) || frees_bad(k, MT_HANDLE_TYPE, c->oldtype) || frees_bad(k, MT_HANDLE_OP, c->oldop);
}

void mt_note_uncommitted(const struct call *c, const word *a) {
	word type = handle_at(ARG(newtype), 0);
	if (c->plain == FUNC_MPI_Type_dup ? mt_find(UNCOMMITTED, HANDLE(type)) != NULL : c->type || c->types)
		mt_remember(UNCOMMITTED, type);
	else
		mt_forget(UNCOMMITTED, type);
}

void mt_note_commit_or_free(const struct call *c, const word *a) {
	unsigned place = c->plain == FUNC_MPI_Type_commit ? c->newtype : c->oldtype;
	if (place && a[place - 1]) mt_forget(UNCOMMITTED, handle_at(a[place - 1], 0));
}
