/* Arguments that count only at the root, or that MPI_IN_PLACE makes void, are not touched. */
#include "operands.h"

#include "types.h"

#define AT(place) (a[(place) - 1])

/* The roles that describe one buffer. */
struct half {
	uint8_t base, count, type, counts, displs, types;
};

static struct half sending(const struct call *c) {
	if (c->ocount) return (struct half){.base = c->from, .count = c->ocount, .type = c->otype};
	return (struct half){c->from ? c->from : c->both, c->count, c->type, c->counts, c->displs, c->types};
}

static struct half receiving(const struct call *c) {
	if (c->rtype || c->rtypes) return (struct half){c->into, c->rcount, c->rtype, c->rcounts, c->rdispls, c->rtypes};
	return (struct half){.base = c->into ? c->into : c->both, .count = c->count, .type = c->type, .counts = c->counts};
}

static int64_t number_at(word array, int i, bool wide) { return wide ? ((const int64_t *)array)[i] : ((const int *)array)[i]; }

static int64_t count_of(const struct call *c, const word *a, struct half h, int block) {
	if (h.counts) return number_at(AT(h.counts), block, c->large);
	int64_t count = !h.count ? 1 : c->large ? (int64_t)AT(h.count) : (int)AT(h.count);
	return c->parts ? (int64_t)((uint64_t)count * INT(parts)) : count;
}

static bool lacks(const word *a, uint8_t array) { return array && !AT(array); }

static bool is_cartesian(word comm) {
	int topology = 0;
	QUERY(Topo_test, comm, &topology);
	return topology == mt_abi.cart;
}

/* At the edge of a grid, the block of the missing neighbour is left alone. */
static bool is_off_grid(word comm, int neighbor) {
	int sides[2] = {0};
	QUERY(Cart_shift, comm, neighbor / 2, 1, &sides[0], &sides[1]);
	return sides[neighbor % 2] == mt_abi.proc_null;
}

enum { NO_BLOCK = -1 };

/* Covers a block for each peer, but for the one that stays in place. */
static void cover_blocks(struct footprint *f, const struct call *c, const word *a, struct half h, int blocks, int in_place) {
	if (!blocks || lacks(a, h.counts) || lacks(a, h.displs) || lacks(a, h.types)) return;
	struct mt_datatype shape = {.extent = 1};
	if (h.type) mt_datatype(AT(h.type) & mt_abi.handle_mask, &shape);
	bool on_grid = c->neighbors && is_cartesian(HANDLE(comm));
	uint64_t next = 0;
	for (int i = 0; i < blocks && !f->unknown; i++) {
		int64_t count = count_of(c, a, h, i);
		uint64_t first = h.displs ? (uint64_t)number_at(AT(h.displs), i, c->large || (h.types && c->neighbors)) : next;
		next += count;
		if (!count || i == in_place || (on_grid && is_off_grid(HANDLE(comm), i))) continue;
		mt_cover(f, AT(h.base) + first * shape.extent, count, h.types ? handle_at(AT(h.types), i) : AT(h.type) & mt_abi.handle_mask);
	}
}

static void cover(struct footprint *f, const struct call *c, const word *a, struct half h, int block) {
	if (h.base && !lacks(a, h.counts)) mt_cover(f, AT(h.base), count_of(c, a, h, block), AT(h.type) & mt_abi.handle_mask);
}

static void cover_collective(struct operands *o, const struct call *c, const word *a, const struct comm *comm) {
	bool sends = true, receives = true;
	if (c->to_root || c->from_root) {
		bool root = INT(peer) == (comm->inter ? mt_abi.root : comm->rank), leaf = comm->inter ? INT(peer) >= 0 : !root || !c->both;
		sends = c->to_root ? leaf : root;
		receives = c->to_root ? root : leaf;
	}
	bool in_place = c->from && ARG(from) == mt_abi.in_place;
	bool exclusive = c->plain == FUNC_MPI_Exscan || c->plain == FUNC_MPI_Iexscan || c->plain == FUNC_MPI_Exscan_init;
	if ((c->into && ARG(into) == mt_abi.in_place) || (exclusive && !comm->rank)) receives = false;

	if (sends && !in_place) {
		if (c->counts || c->block_per_peer)
			cover_blocks(&o->read, c, a, sending(c), c->neighbors ? comm->destinations : c->op ? comm->size : comm->peers, NO_BLOCK);
		else if (!c->neighbors || comm->destinations)
			cover(&o->read, c, a, sending(c), 0);
	}
	if (!receives) return;
	if (c->op || c->from_root)
		cover(&o->written, c, a, receiving(c), comm->rank);
	else
		cover_blocks(&o->written, c, a, receiving(c), c->neighbors ? comm->sources : comm->peers, in_place ? comm->rank : NO_BLOCK);
}

static bool is_null_peer(const word *a, uint8_t peer) { return peer && (int)AT(peer) == mt_abi.proc_null; }

struct operands mt_operands(const struct call *c, const word *a, const struct comm *comm) {
	struct operands o = {0};
	if (c->class == COLLECTIVE && c->comm) {
		if (comm) cover_collective(&o, c, a, comm);
		return o;
	}
	if (c->oldmessage && (!ARG(oldmessage) || !mt_find(MESSAGE, handle_at(ARG(oldmessage), 0)))) return o; /* MPI_MESSAGE_NO_PROC */
	bool receives = !is_null_peer(a, c->rpeer ? c->rpeer : c->peer);
	bool only_fetches = c->op && HANDLE(op) == mt_abi.ops[PREDEFINED_OPS - 1]; /* MPI_NO_OP */
	if (receives) cover(&o.written, c, a, receiving(c), 0);
	if (is_null_peer(a, c->peer) || only_fetches || (c->both && receives)) return o;
	cover(&o.read, c, a, sending(c), 0);
	if (c->compare) mt_cover(&o.read, ARG(compare), 1, HANDLE(type));
	return o;
}
