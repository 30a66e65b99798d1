/* Once the table of skipped signatures is full, a skipped call is taken apart: into a total, its
 * messages by peer and group of tags, and its place among a communicator's collectives. */
#include "coarse.h"
#include "memory.h"
#include "moved.h"

enum { INDEX_BITS = 17, PER_UNIT = MT_UNIT / sizeof(struct mt_coarse) };
/* Totals that matching does not need may take only this many places. */
enum { MAX_PLAIN_TOTALS = MT_MAX_COARSE / 8 };
_Static_assert(sizeof(struct mt_coarse) == 64 && MT_MAX_COARSE < UINT16_MAX, "the offsets and the index assume these sizes");

static bool counts_messages(const struct mt_coarse *sum) { return sum->kind >= MT_COARSE_SENT; }

struct identity {
	uint64_t comm, where, what;
};

static struct identity identify(const struct mt_coarse *sum) {
	uint64_t what = (uint64_t)(uint32_t)sum->peer << 32 | sum->kind;
	if (counts_messages(sum)) return (struct identity){sum->comm, (uint32_t)sum->tag % MT_TAG_BUCKETS, what};
	return (struct identity){sum->comm, sum->site, what | (uint64_t)sum->function << 21 | sum->op << 15 | sum->size_class << 8};
}

/* Returns the sum that is like the given one, or NULL if there is none and none may be added. */
static struct mt_coarse *find_sum(const struct mt_coarse *like, bool may_add) {
	static uint16_t index[1 << INDEX_BITS]; /* 1 + a place in the table */
	static bool refused;
	struct mt_coarse *table = (void *)((char *)mt.header + MT_COARSE_AT);
	struct identity wanted = identify(like);
	size_t i = mix(mix(mix(0, wanted.comm), wanted.where), wanted.what) >> (64 - INDEX_BITS);
	for (; index[i %= 1 << INDEX_BITS]; i++) {
		struct identity found = identify(&table[index[i] - 1]);
		if (found.comm == wanted.comm && found.where == wanted.where && found.what == wanted.what) return &table[index[i] - 1];
	}
	uint32_t used = mt.header->coarse;
	if (!may_add || refused || used == MT_MAX_COARSE) return NULL;
	if (used % PER_UNIT == 0 && (refused = !mt_reserve(MT_COARSE_AT + used / PER_UNIT * MT_UNIT, MT_UNIT))) return NULL;
	table[used] = *like;
	index[i] = used + 1;
	PUBLISH(mt.header->coarse, used + 1);
	return &table[used];
}

/* A count of zero only notes the size of a send that ended. */
static void add_message(unsigned kind, const struct mt_signature *s, struct mt_status message, uint64_t count, bool ended) {
	if (message.source == MT_PROC_NULL) return;
	if (kind == MT_COARSE_RECEIVED && (message.source == MT_ANY_SOURCE || message.tag == MT_ANY_TAG)) {
		mark_uncounted(MT_UNCOUNTED_RECEIVES);
		return;
	}
	struct mt_coarse *sum = find_sum(&(struct mt_coarse){
		.kind = kind, .comm = s->comm, .peer = message.source, .tag = message.tag, .site = s->site, .function = s->function}, true);
	if (!sum) {
		mark_uncounted(kind == MT_COARSE_RECEIVED ? MT_UNCOUNTED_RECEIVES : MT_UNCOUNTED_OPERATIONS);
		return;
	}
	if (ended && known(message.bytes) > sum->extent) sum->extent = message.bytes;
	if (!count) return;
	if (sum->tag != message.tag) sum->marks |= MT_MIXED_TAGS;
	PUBLISH(sum->tag, message.tag);
	bool any_source = kind == MT_COARSE_RECEIVED && (traits_of(s->function).class == SENDRECV ? s->recv_peer : s->peer) == MT_ANY_SOURCE;
	sum->marks = (sum->marks & MT_MIXED_TAGS) | (any_source ? MT_FROM_ANY_SOURCE : 0);
	sum->site = s->site;
	sum->function = s->function;
	sum->last_bytes = message.bytes;
	sum->bytes += count * known(message.bytes);
	PUBLISH(sum->count, sum->count + count);
}

static void add_collective(const struct mt_signature *s, uint64_t count) {
	struct mt_coarse *sum = find_sum(&(struct mt_coarse){
		.kind = MT_COARSE_COLLECTIVE, .comm = s->comm, .peer = s->peer, .site = s->site, .function = s->function, .op = s->op}, true);
	if (sum)
		PUBLISH(sum->count, sum->count + count);
	else
		mark_uncounted(MT_UNCOUNTED_OPERATIONS);
}

static void add_operations(const struct mt_skip_key *key, uint64_t count) {
	const struct mt_signature *s = &key->signature;
	struct traits is = traits_of(s->function);
	bool call = key->what == MT_SKIPPED_CALL;
	if (key->what == MT_SKIPPED_POLLS || (call && key->result && !key->has_status)) return;
	if (call && is.persistent && is.class != COLLECTIVE) return;
	bool begins = key->what != MT_SKIPPED_END, ends = call ? !is.makes_request : !begins;

	if (is.class == COLLECTIVE && begins) add_collective(s, count);
	if (is.class == SEND || is.class == SENDRECV) {
		struct mt_status sent = {s->peer, s->tag, s->bytes};
		if (key->fate == MT_COMPLETED) add_message(MT_COARSE_SENT, s, sent, begins ? count : 0, ends);
		if (key->fate == MT_CANCELLED) add_message(MT_COARSE_CANCELLED, s, sent, count, false);
		if (key->fate == MT_ABANDONED) add_message(MT_COARSE_ABANDONED, s, sent, count, false);
	}
	if ((is.class == RECV || is.class == SENDRECV) && ends && key->fate != MT_CANCELLED) {
		struct mt_status asked = is.class == RECV ? (struct mt_status){s->peer, s->tag, s->bytes} : (struct mt_status){s->recv_peer, s->recv_tag, s->recv_bytes};
		add_message(MT_COARSE_RECEIVED, s, key->has_status ? key->status : asked, count, key->fate == MT_COMPLETED);
	}
}

static void add_total(const struct mt_skip_key *key, uint64_t count, uint64_t elapsed) {
	static size_t plain_totals;
	const struct mt_signature *s = &key->signature;
	struct traits is = traits_of(s->function);
	bool call = key->what == MT_SKIPPED_CALL || key->what == MT_SKIPPED_POLLS;
	unsigned kind = !call ? MT_COARSE_BYTES : key->what == MT_SKIPPED_POLLS ? MT_COARSE_POLLS : key->result ? MT_COARSE_FAILED : MT_COARSE_CALLS;
	uint64_t bytes = key->result || key->fate != MT_COMPLETED ? 0 : bytes_moved(is, s, key->what, key->has_status ? &key->status : NULL);
	if (!call && !bytes) return;
	/* Locks and one-sided calls are matched from their totals, so those keep their target. */
	bool matched = kind == MT_COARSE_CALLS && s->comm && (is.class == OTHER || is.class >= ONE_SIDED || is.class == GROUP_COLLECTIVE);
	struct mt_coarse *sum = find_sum(&(struct mt_coarse){
		.kind = kind, .comm = s->comm, .site = s->site, .function = s->function, .peer = matched || is.class == COLLECTIVE || is.class == MATCHED_RECV ? s->peer : MT_NO_PEER,
		.op = s->op, .size_class = bytes ? 64 - __builtin_clzll(bytes) : 0, .tag = key->result}, matched || plain_totals < MAX_PLAIN_TOTALS);
	if (sum) {
		plain_totals += !matched && !sum->count;
		sum->bytes += count * bytes;
		if (is.class == COLLECTIVE && !(call && is.persistent)) sum->last_bytes += count * known(s->recv_bytes);
		sum->extent += elapsed;
		PUBLISH(sum->count, sum->count + count);
		return;
	}
	if (matched) mark_uncounted(MT_UNCOUNTED_OPERATIONS);
	struct mt_sum *unlisted = &mt.header->unlisted[s->function];
	unlisted->bytes += count * bytes;
	unlisted->ticks += elapsed;
	PUBLISH(unlisted->calls, unlisted->calls + (call ? count : 0));
}

void mt_sum_coarsely(const struct mt_skip_key *key, uint64_t count, uint64_t elapsed) {
	add_operations(key, count);
	add_total(key, count, elapsed);
}
