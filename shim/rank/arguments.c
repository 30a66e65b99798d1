/* Checks of arguments, once for each signature. */
#include "arguments.h"

#include "lifetimes.h"
#include "payload.h"
#include "phase.h"
#include "validity.h"

static bool is_bad_peer(const struct checked *k, unsigned place, bool receives) {
	if (!place || !k->comm) return false;
	int peer = k->a[place - 1];
	bool root = k->c->class == COLLECTIVE;
	if (peer == mt_abi.proc_null && (!root || k->comm->inter)) return false;
	if ((peer == mt_abi.root && root && k->comm->inter) || (peer == mt_abi.any_source && receives)) return false;
	return is_no_rank(k, place, 0, peer, k->comm->peers);
}

static bool has_bad_envelope(const struct checked *k) {
	const struct call *c = k->c;
	bool receives = (c->class == RECV && !c->parts) || c->class == PROBE;
	return is_bad_peer(k, c->peer, receives) || is_bad_peer(k, c->rpeer, true) || (c->tag && is_no_tag(k, c->tag, receives)) ||
	       (c->rtag && is_no_tag(k, c->rtag, true));
}

static bool has_bad_op(const struct checked *k) {
	const struct call *c = k->c;
	if (!c->op) return false;
	word op = k->a[c->op - 1] & mt_abi.handle_mask;
	if (mt_is_bad_handle(k, MT_HANDLE_OP, c->op, 0, op)) return true;
	bool no_op = op == mt_abi.ops[OP_NO_OP];
	if (c->class != ONE_SIDED) return (no_op || op == mt_abi.ops[OP_REPLACE]) && FORBID("one-sided-op", c->op, 0, no_op);
	return (no_op ? !c->into : !mt_is_predefined_op(op) && mt_lifetime(MT_HANDLE_OP, op).state == LIVE) && FORBID("accumulate-op", c->op, 0, no_op);
}

static bool has_bad_requests(const struct checked *k) {
	const struct call *c = k->c;
	const word *a = k->a;
	int n = c->n ? INT(n) : 1;
	if (!c->requests || !n) return false;
	if (is_negative(k, c->n, 0, n) || is_null_pointer(k, c->requests) || is_null_pointer(k, c->indices)) return true;
	for (int i = 0; i < n; i++)
		if (!handle_at(ARG(requests), i)) return FORBID("unset-handle", c->requests, c->n ? i + 1 : 0);
	return mt_abi.status_ignore && is_null_pointer(k, c->status);
}

bool mt_has_null_result(const struct checked *k) {
	const struct call *c = k->c;
	const uint8_t results[] = {c->request, c->flag,   c->index,   c->outcount, c->message, c->oldmessage, c->newcomm,
				   c->dup,     c->newwin, c->newfile, c->newtype,  c->newop,   c->newgroup,   c->newbase};
	for (size_t i = 0; i < sizeof results; i++)
		if (is_null_pointer(k, results[i])) return true;
	return mt_abi.status_ignore && c->comm && is_null_pointer(k, c->status);
}

static bool lacks_topology(const struct checked *k) {
	const struct call *c = k->c;
	const word *a = k->a;
	int topology = 0;
	if (!k->comm || !(c->remain || (c->neighbors && !k->comm->sources && !k->comm->destinations))) return false;
	if (QUERY(Topo_test, HANDLE(comm), &topology)) return false;
	return (c->remain ? topology != mt_abi.cart : topology == MPI_UNDEFINED_RANK) && FORBID("no-topology", c->comm, 0, c->remain != 0);
}

void mt_arguments_on_miss(const struct call *c, const word *a, word site) {
	if (c->class == ABORT || c->class == INIT) return;
	struct checked call = mt_checked(c, a, site), *k = &call;
	if (mt_is_out_of_phase(k) || mt_has_bad_handle(k) || has_bad_envelope(k) || has_bad_op(k) || lacks_topology(k)) return;
	if (c->parts && is_negative(k, c->parts, 0, INT(parts))) return;
	if ((c->from || c->into || c->both) && mt_has_bad_payload(k)) return;
	if (!has_bad_requests(k)) mt_has_null_result(k);
}
