/* Turns a call's arguments into its signature. Arguments that count only at the root, or that
 * MPI_IN_PLACE makes void, may hold garbage and are not touched. */
#include "comms.h"
#include "describe.h"
#include "groups.h"
#include "types.h"

/* The roles of the sending or of the receiving half of a call. */
struct half {
	uint8_t count, type, counts, types;
};

static int peer_code(int peer) {
	if (peer >= 0) return peer;
	if (peer == mt_abi.any_source) return MT_ANY_SOURCE;
	if (peer == mt_abi.proc_null) return MT_PROC_NULL;
	return peer == mt_abi.root ? MT_IS_ROOT : MT_INVALID_PEER;
}

/* Under the standard ABI, -1 is an invalid tag and must not read as the wildcard. */
static int tag_code(int tag) { return tag == mt_abi.any_tag ? MT_ANY_TAG : tag == MT_ANY_TAG ? mt_abi.any_tag : tag; }

static unsigned op_code(word op) {
	for (unsigned i = 0; i < PREDEFINED_OPS; i++)
		if (op == mt_abi.ops[i]) return i + 1;
	return MT_OP_USER;
}

/* Packing costs by the block, so the type with the shortest blocks is the one worth showing. */
static int64_t block_length(struct mt_datatype t) {
	bool has_holes = t.blocks > 1 || t.size != t.extent;
	return has_holes && t.blocks ? t.size / t.blocks : INT64_MAX;
}

static int64_t bytes_of(struct description *d, int64_t count, word type) {
	struct mt_datatype shape, *shown = &d->signature.datatype;
	int64_t bytes;
	if (count == 0) return 0;
	if (count < 0 || !mt_datatype(type, &shape) || __builtin_mul_overflow(count, shape.size, &bytes)) return MT_UNKNOWN_SIZE;
	if (shape.constructors && (!shown->constructors || block_length(shape) < block_length(*shown))) *shown = shape;
	return bytes;
}

static int64_t with_pattern(int64_t bytes, word type) {
	if (bytes <= 0) return bytes;
	return bytes >> MT_PATTERN_SHIFT ? MT_UNKNOWN_SIZE : (int64_t)number_of_pattern(mt_pattern(type)) << MT_PATTERN_SHIFT | bytes;
}

/* The place is that of a half's one datatype, which means nothing unless the half has data. */
static uint16_t pattern_at(const word *a, uint8_t place, int64_t bytes) {
	return place && bytes > 0 ? number_of_pattern(mt_pattern(a[place - 1] & mt_abi.handle_mask)) : 0;
}

/* Returns the half's bytes, and its count through count. Per-peer sizes go to the lists. */
static int64_t measure(struct description *d, const struct call *c, const word *a, struct half half, int peers, int64_t *count) {
	word type = half.type ? a[half.type - 1] & mt_abi.handle_mask : 0;
	if (!half.counts) {
		*count = !half.count ? 1 : c->large ? (int64_t)a[half.count - 1] : (int)a[half.count - 1];
		if (c->parts) *count = (uint64_t)*count * INT(parts);
		return bytes_of(d, *count, type);
	}
	word counts = a[half.counts - 1];
	if (!d->comm || !counts || (half.types && !a[half.types - 1])) return peers || !d->comm ? MT_UNKNOWN_SIZE : 0;
	int64_t total = 0, each = half.types ? 0 : bytes_of(d, 1, type);
	bool known = true;
	for (int i = 0; i < peers; i++) {
		int64_t n = c->large ? ((const int64_t *)counts)[i] : ((const int *)counts)[i];
		int64_t bytes = half.types ? bytes_of(d, n, handle_at(a[half.types - 1], i)) : (int64_t)((uint64_t)n * each);
		known = known && bytes >= 0 && n >= 0;
		total = (uint64_t)total + bytes;
		*count = (uint64_t)*count + n;
		if (peers <= MT_MAX_PEERS) mt_append(&d->lists, half.types ? with_pattern(bytes, handle_at(a[half.types - 1], i)) : bytes);
	}
	return known ? total : MT_UNKNOWN_SIZE;
}

static void measure_data(struct description *d, const struct call *c, const word *a) {
	struct mt_signature *s = &d->signature;
	struct comm comm = d->comm ? *d->comm : (struct comm){.rank = MT_NO_PEER};
	bool sends = c->type || c->types, receives = c->rtype || c->rtypes;
	if (c->to_root || c->from_root) {
		bool root = comm.inter ? s->peer == MT_IS_ROOT : s->peer == comm.rank, leaf = !comm.inter || s->peer >= 0;
		sends = !receives ? root || leaf : c->to_root ? leaf : root;
		receives = receives && (c->to_root ? root : leaf);
	}
	if (c->buf && ARG(buf) == mt_abi.in_place) sends = false;
	if (c->rbuf && ARG(rbuf) == mt_abi.in_place) receives = false;

	int64_t recv_count = 0;
	if (sends) {
		int peers = c->neighbors ? comm.destinations : c->op ? comm.size : comm.peers;
		s->bytes = measure(d, c, a, (struct half){c->count, c->type, c->counts, c->types}, peers, &s->count);
		s->pattern = pattern_at(a, c->type, s->bytes);
		d->sends = d->lists.length;
	}
	if (receives) {
		int peers = c->neighbors ? comm.sources : comm.peers;
		s->recv_bytes = measure(d, c, a, (struct half){c->rcount, c->rtype, c->rcounts, c->rtypes}, peers, &recv_count);
		s->recv_pattern = pattern_at(a, c->rtype, s->recv_bytes);
		d->receives = d->lists.length - d->sends;
	}
	if (receives && !sends) {
		s->count = recv_count;
		s->bytes = s->recv_bytes;
		if (!c->to_root && !c->from_root) s->pattern = s->recv_pattern;
	}
	if (c->rpeer && !c->rtype) {
		s->recv_bytes = s->bytes;
		s->recv_pattern = s->pattern;
	}
}

/* A matched message is consumed by the call that is being described, which so knows its true size. */
static void take_message(struct mt_signature *s, word address) {
	word handle = address ? handle_at(address, 0) : 0;
	union object *object = mt_find(MESSAGE, handle);
	if (!object) return;
	s->comm = object->message.comm;
	s->peer = object->message.source;
	s->tag = object->message.tag;
	if (object->message.bytes < s->bytes) s->bytes = object->message.bytes;
	mt_forget(MESSAGE, handle);
}

void mt_describe(struct description *d, const struct call *c, const word *a, word site) {
	struct mt_signature *s = &d->signature;
	*d = (struct description){.signature = {.site = site, .function = c->func, .peer = MT_NO_PEER}, .comm = mt_comm_of(mt_target(c, a))};
	if (d->comm) s->comm = d->comm->id;
	if (c->peer) s->peer = peer_code(INT(peer));
	if (c->tag) s->tag = tag_code(INT(tag));
	if (c->rpeer) s->recv_peer = peer_code(INT(rpeer));
	if (c->rtag) s->recv_tag = tag_code(INT(rtag));
	if (c->code) s->tag = INT(code);
	if (c->op) s->op = op_code(HANDLE(op));
	if (c->lock) s->op = INT(lock) == mt_abi.lock_exclusive ? MT_OP_EXCLUSIVE : MT_OP_SHARED;
	if (c->type || c->types) measure_data(d, c, a);
	if (c->oldmessage) take_message(s, ARG(oldmessage));
	if (c->group) mt_append_group(&d->lists, HANDLE(group));
}
