/* Checks of the rare calls whose signature does not hold all that matters, or that have none. */
#include "usage.h"

#include "arguments.h"
#include "makers.h"
#include "phase.h"
#include "requests.h"
#include "validity.h"

/* Once a callback has waited or tested, a request that looks active may have ended. */
static bool waits_went_unseen;

/* Libraries share a handle among requests that are complete from the start. The caller holds the lock. */
static bool shares_handle(const struct mt_request *oldest) {
	for (uint32_t number = oldest->next; number; number = mt.requests[number].next)
		if (mt.requests[number].handle == oldest->handle) return true;
	return false;
}

static bool is_bad_request(const struct checked *k, int nth, word handle) {
	const struct call *c = k->c;
	if (handle == mt_abi.request_null) return FORBID("null-handle", c->requests, nth);
	uint32_t before;
	bool locked = lock_shared();
	const struct mt_request *r = &mt.requests[find_request(handle, &before)];
	unsigned flags = r->flags;
	bool wrong = flags & MT_ACTIVE && (c->class == START || traits_of(r->signature.function).class == COLLECTIVE) && !shares_handle(r);
	struct mt_side made = {r->signature.site, 0, r->signature.function, MT_NO_PEER};
	unlock_shared(locked);
	if (!wrong || LOAD(waits_went_unseen) || LOAD(mt.header->inexact)) return false;
	if (c->class != START)
		mt_breach("collective-given-up", THIS_CALL, made, c->requests, nth);
	else if (flags & MT_REUSABLE)
		mt_breach("started-twice", THIS_CALL, made, c->requests, nth);
	else
		mt_breach("not-persistent", THIS_CALL, made, c->requests, nth);
	return true;
}

static void check_requests(const struct checked *k) {
	const struct call *c = k->c;
	const word *a = k->a;
	for (int i = 0; ARG(requests) && i < (c->n ? INT(n) : 1); i++)
		if (is_bad_request(k, c->n ? i + 1 : 0, handle_at(ARG(requests), i))) return;
}

static void check_bookkeeping(const struct checked *k) {
	if (mt_is_out_of_phase(k) || mt_has_bad_handle(k) || mt_has_null_result(k)) return;
	if (k->c->newtype) mt_makes_bad_type(k);
	if (k->c->newgroup) mt_makes_bad_group(k);
}

void mt_usage_before(const struct call *c, const word *a, word site) {
	struct checked call = {c, a, site, NULL}, *k = &call;
	if (c->requests) {
		if (c->class != WAIT) check_requests(k);
	} else if (c->class == INIT) {
		mt_is_out_of_phase(k);
	} else if (c->class == BOOKKEEPING) {
		check_bookkeeping(k);
		mt_note_commit_or_free(c, a);
	} else if (c->newcomm || c->newwin || c->newfile) {
		call = mt_checked(c, a, site);
		if (!LOAD(mt.header->finalized)) mt_makes_bad_comm(k);
	} else if (c->etype) {
		call = mt_checked(c, a, site);
		if (k->comm && !mt_is_bad_transfer_type(k, c->etype, 0, HANDLE(etype))) mt_is_bad_transfer_type(k, c->filetype, 0, HANDLE(filetype));
	}
}

void mt_usage_after(const struct call *c, const word *a, word site, int result) {
	if (result) {
		/* No other record tells of the result of such a call. */
		if (c->class == BOOKKEEPING) mt_breach("returned-error", side_of(c, site, 0), NO_SIDE, result);
	} else if (c->newtype) {
		mt_note_uncommitted(c, a);
	} else if (c->class == INIT || c->class == FINALIZE) {
		mt_advance_phase(c);
	}
}

void mt_note_unseen_wait(void) { PUBLISH(waits_went_unseen, true); }
