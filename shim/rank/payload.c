/* Checks of a transfer's buffers, counts, displacements and datatypes. What counts only at the root,
 * or is made void by MPI_IN_PLACE or MPI_NO_OP, may hold garbage and is not touched. */
#include "payload.h"

#include "lifetimes.h"
#include "types.h"
#include "validity.h"

struct half {
	uint8_t buffer, count, type, counts, types, displs; /* places; a half with no type is void */
	int blocks;                                         /* the length of its arrays */
	bool idle, may_be_in_place;                         /* an idle half leaves its buffer alone */
	bool suspect;                                       /* its address is null, or the other half's */
	bool has_data, uses_first_byte;                     /* what the check found */
};

/* Only then is a null buffer no MPI_BOTTOM, and must two halves with one address overlap. */
static bool starts_at_zero(word type) {
	struct mt_datatype shape;
	int64_t lower = 1, span;
	if (!mt_datatype(type, &shape) || shape.size <= 0) return false;
	if (mt_lifetime(MT_HANDLE_TYPE, type).state != LIVE) return mt_is_predefined_type(type);
	return !QUERY(Type_get_true_extent_x, type, &lower, &span) && !lower;
}

static int64_t displacement(const struct checked *k, const struct half *h, int i) {
	return k->c->neighbors && h->types ? ((const int64_t *)k->a[h->displs - 1])[i] : count_at(k, h->displs, i);
}

/* A negative displacement is lawful. One that is a running sum, cut to 32 bits, is not what was meant. */
static bool is_misplaced(const struct checked *k, const struct half *h, int before, int i) {
	int64_t start = displacement(k, h, before), at = displacement(k, h, i), end = (uint64_t)start + count_at(k, h->counts, before);
	if (!k->c->large && end > INT32_MAX && at == (int32_t)end) return FORBID("wrapped-displacement", h->displs, i + 1, at, end);
	return h->displs == k->c->rdispls && !k->c->neighbors && at >= start && at < end && FORBID("overlapping-blocks", h->displs, i + 1, at, before);
}

static bool has_bad_blocks(const struct checked *k, struct half *h) {
	if (!h->blocks) return false;
	if (is_null_pointer(k, h->counts) || is_null_pointer(k, h->displs) || is_null_pointer(k, h->types)) return true;
	struct mt_datatype shape = {0};
	word type = h->type ? k->a[h->type - 1] & mt_abi.handle_mask : 0, valid = 0;
	if (type) mt_datatype(type, &shape);
	for (int i = 0, before = -1; i < h->blocks; i++) {
		int64_t count = count_at(k, h->counts, i);
		if (is_negative(k, h->counts, i + 1, count)) return true;
		if (!count) continue;
		if (h->types) type = handle_at(k->a[h->types - 1], i);
		if ((!valid || type != valid) && mt_is_bad_transfer_type(k, h->types ? h->types : h->type, h->types ? i + 1 : 0, type)) return true;
		valid = type;
		h->has_data = true;
		if (h->displs && shape.size > 0 && before >= 0 && is_misplaced(k, h, before, i)) return true;
		if (h->suspect && !h->uses_first_byte && (!h->displs || !displacement(k, h, i))) h->uses_first_byte = starts_at_zero(type);
		before = i;
	}
	return false;
}

static bool has_bad_block(const struct checked *k, struct half *h) {
	int64_t count = h->count ? count_in(k, h->count) : 1;
	word type = k->a[h->type - 1] & mt_abi.handle_mask;
	if (!count) return false;
	if (is_negative(k, h->count, 0, count) || mt_is_bad_transfer_type(k, h->type, 0, type)) return true;
	h->has_data = true;
	h->uses_first_byte = h->suspect && starts_at_zero(type);
	return false;
}

static bool has_one_address(const struct call *c, const word *a) { return c->from && c->into && ARG(from) == ARG(into); }

static bool is_bad_half(const struct checked *k, struct half *h) {
	if (!h->type && !h->types) return false;
	bool in_place = h->buffer && k->a[h->buffer - 1] == mt_abi.in_place;
	if (in_place && h->may_be_in_place) return false;
	h->suspect = h->buffer && (!k->a[h->buffer - 1] || has_one_address(k->c, k->a));
	if (h->counts ? has_bad_blocks(k, h) : has_bad_block(k, h)) return true;
	if (h->idle || !h->buffer) return h->uses_first_byte = false;
	if (in_place && h->has_data) return FORBID("misplaced-in-place", h->buffer);
	return h->uses_first_byte && !k->a[h->buffer - 1] && FORBID("null-buffer", h->buffer);
}

static void fit_to_collective(const struct checked *k, struct half *out, struct half *in) {
	const struct call *c = k->c;
	const word *a = k->a;
	const struct comm *comm = k->comm;
	bool rooted = c->to_root || c->from_root;
	bool root = rooted && INT(peer) == (comm->inter ? mt_abi.root : comm->rank), leaf = rooted && (!comm->inter || INT(peer) >= 0);
	out->blocks = c->neighbors ? comm->destinations : c->op ? comm->size : comm->peers;
	in->blocks = c->neighbors ? comm->sources : out->blocks;
	out->idle = in->idle = c->neighbors; /* all of them may be MPI_PROC_NULL */
	if (c->op && c->counts) in->idle = !ARG(counts) || !count_at(k, c->counts, comm->rank);
	if (c->op && !rooted && !comm->rank) in->idle |= c->plain == FUNC_MPI_Exscan || c->plain == FUNC_MPI_Iexscan || c->plain == FUNC_MPI_Exscan_init;
	if (!c->both && !c->neighbors && !comm->inter) (c->from_root ? in : out)->may_be_in_place = root || !rooted;
	if (rooted && !(c->both ? root || leaf : c->to_root ? leaf : root)) *out = (struct half){0};
	if (rooted && !(c->to_root ? root : leaf)) *in = (struct half){0};
}

bool mt_has_bad_payload(const struct checked *k) {
	const struct call *c = k->c;
	const word *a = k->a;
	struct half first = {.count = c->count, .type = c->type, .counts = c->counts, .types = c->types, .displs = c->displs}, out = {0}, in = {0};
	struct half second = {.count = c->rcount, .type = c->rtype, .counts = c->rcounts, .types = c->rtypes, .displs = c->rdispls};
	struct half target = {.count = c->tcount, .type = c->ttype};
	if (c->from || c->both) out = c->otype ? (struct half){.count = c->ocount, .type = c->otype} : first;
	if (c->into) in = c->rtype || c->rtypes ? second : first;
	out.buffer = c->both ? c->both : c->from;
	in.buffer = c->into;

	if (c->class == COLLECTIVE && !c->file) {
		if (!k->comm) return false;
		fit_to_collective(k, &out, &in);
	} else {
		out.idle = (c->peer && INT(peer) == mt_abi.proc_null) || (c->parts && !INT(parts));
		in.idle = c->rpeer ? INT(rpeer) == mt_abi.proc_null : out.idle || c->oldmessage; /* that may be MPI_MESSAGE_NO_PROC */
		if (c->op && HANDLE(op) == mt_abi.ops[OP_NO_OP]) out = (struct half){0};
	}
	if (is_bad_half(k, &out) || is_bad_half(k, &in) || is_bad_half(k, &target)) return true;
	return out.uses_first_byte && in.uses_first_byte && has_one_address(c, a) && FORBID("same-buffer", c->from, 0, c->into);
}
