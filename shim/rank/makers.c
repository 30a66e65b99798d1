/* Checks of the calls that make datatypes, groups and communicators. */
#include "makers.h"

#include <stdlib.h>

#include "lifetimes.h"
#include "validity.h"

static bool is_outside(const struct checked *k, unsigned place, int64_t nth, int64_t value, int64_t least, int64_t most) {
	if (value < least) return FORBID("too-small", place, nth, value, least);
	return value > most && FORBID("too-large", place, nth, value, most);
}

/* An empty subarray is let pass, as some libraries promise. */
static bool is_bad_subarray(const struct checked *k) {
	const struct call *c = k->c;
	const word *a = k->a;
	if (is_outside(k, c->dims, 0, INT(dims), 1, INT32_MAX)) return true;
	if (is_null_pointer(k, c->sizes) || is_null_pointer(k, c->subsizes) || is_null_pointer(k, c->starts)) return true;
	if (INT(order) != mt_abi.order_c && INT(order) != mt_abi.order_fortran) return FORBID("unknown-order", c->order, 0, INT(order));
	for (int i = 0; i < INT(dims); i++) {
		int64_t size = COUNT_AT(sizes, i), part = COUNT_AT(subsizes, i);
		if (is_negative(k, c->sizes, i + 1, size) || is_outside(k, c->subsizes, i + 1, part, 0, size)) return true;
		if (part && is_outside(k, c->starts, i + 1, COUNT_AT(starts, i), 0, size - part)) return true;
	}
	return false;
}

bool mt_makes_bad_type(const struct checked *k) {
	const struct call *c = k->c;
	const word *a = k->a;
	if (c->plain == FUNC_MPI_Type_commit) return handle_at(ARG(newtype), 0) == mt_abi.type_null && mt_is_bad_handle(k, MT_HANDLE_TYPE, c->newtype, 0, mt_abi.type_null);
	int64_t blocks = c->blocks ? COUNT(blocks) : 0;
	if (is_negative(k, c->blocks, 0, blocks) || (c->length && is_negative(k, c->length, 0, COUNT(length)))) return true;
	if (c->type && mt_is_bad_handle(k, MT_HANDLE_TYPE, c->type, 0, HANDLE(type))) return true;
	if (c->dims) return is_bad_subarray(k);
	unsigned lengths = c->types ? c->counts : c->lengths;
	if (blocks && (is_null_pointer(k, lengths) || is_null_pointer(k, c->offsets) || is_null_pointer(k, c->types))) return true;
	for (int64_t i = 0; lengths && i < blocks; i++) {
		int64_t length = count_at(k, lengths, i);
		if (is_negative(k, lengths, i + 1, length)) return true;
		if (length && c->types && mt_is_bad_handle(k, MT_HANDLE_TYPE, c->types, i + 1, handle_at(ARG(types), i))) return true;
	}
	return false;
}

static bool is_bad_member(const struct checked *k, unsigned place, int i, int64_t rank, int size, bool *taken) {
	if (rank < 0 || rank >= size) return FORBID("not-in-group", place, i + 1, rank, size);
	if (taken[rank]) return FORBID("repeated-rank", place, i + 1, rank);
	taken[rank] = true;
	return false;
}

static bool has_bad_members(const struct checked *k, int n, int size, bool *taken) {
	const struct call *c = k->c;
	for (int i = 0; c->ranks && i < n; i++)
		if (is_bad_member(k, c->ranks, i, int_at(k, c->ranks, i), size, taken)) return true;
	for (int i = 0; c->ranges && i < n; i++) {
		const int *range = (const int *)k->a[c->ranges - 1] + 3 * (size_t)i;
		int first = range[0], last = range[1], stride = range[2];
		if (!stride) return FORBID("zero-stride", c->ranges, i + 1);
		for (int64_t rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride)
			if (is_bad_member(k, c->ranges, i, rank, size, taken)) return true;
	}
	return false;
}

bool mt_makes_bad_group(const struct checked *k) {
	const struct call *c = k->c;
	const word *a = k->a;
	int size = 0, n = c->nranks ? INT(nranks) : 0;
	if (!n) return false;
	if (is_negative(k, c->nranks, 0, n) || is_null_pointer(k, c->ranks) || is_null_pointer(k, c->ranges)) return true;
	word group = HANDLE(ingroup);
	if (group != mt_abi.group_empty && (mt_lifetime(MT_HANDLE_GROUP, group).state != LIVE || QUERY(Group_size, group, &size))) return false;
	if (c->ranks && is_outside(k, c->nranks, 0, n, 0, size)) return true;
	bool *taken = calloc(size + 1, sizeof *taken), bad = taken && has_bad_members(k, n, size, taken);
	free(taken);
	return bad;
}

static bool is_bad_grid(const struct checked *k) {
	const struct call *c = k->c;
	int dimensions = k->a[c->ndims - 1];
	if (is_negative(k, c->ndims, 0, dimensions) || (dimensions && (is_null_pointer(k, c->extents) || is_null_pointer(k, c->periods)))) return true;
	int64_t places = 1;
	for (int i = 0; i < dimensions; i++) {
		if (is_outside(k, c->extents, i + 1, int_at(k, c->extents, i), 0, INT32_MAX)) return true;
		if (__builtin_mul_overflow(places, int_at(k, c->extents, i), &places)) places = INT64_MAX;
	}
	return places > k->comm->size && FORBID("grid-too-large", c->extents, 0, places, k->comm->size);
}

static bool is_bad_graph(const struct checked *k) {
	const struct call *c = k->c;
	int nodes = k->a[c->nnodes - 1], edges = 0;
	if (is_outside(k, c->nnodes, 0, nodes, 0, k->comm->size) || (nodes && is_null_pointer(k, c->degrees))) return true;
	for (int i = 0; i < nodes; edges = int_at(k, c->degrees, i++))
		if (is_outside(k, c->degrees, i + 1, int_at(k, c->degrees, i), edges, INT32_MAX)) return true;
	if (edges && is_null_pointer(k, c->edges)) return true;
	for (int i = 0; i < edges; i++)
		if (is_outside(k, c->edges, i + 1, int_at(k, c->edges, i), 0, nodes - 1)) return true;
	return false;
}

/* Libraries differ on MPI_PROC_NULL as a neighbour. */
static bool has_bad_neighbors(const struct checked *k, unsigned place, int64_t n) {
	if (n && is_null_pointer(k, place)) return true;
	for (int64_t i = 0; i < n; i++)
		if (int_at(k, place, i) != mt_abi.proc_null && is_no_rank(k, place, i + 1, int_at(k, place, i), k->comm->size)) return true;
	return false;
}

static bool is_bad_distributed_graph(const struct checked *k) {
	const struct call *c = k->c;
	const word *a = k->a;
	int sources = c->indegree ? INT(indegree) : INT(nnodes);
	int64_t destinations = c->outdegree ? INT(outdegree) : 0;
	if (is_negative(k, c->indegree ? c->indegree : c->nnodes, 0, sources) || is_negative(k, c->outdegree, 0, destinations)) return true;
	if (has_bad_neighbors(k, c->sources, sources) || (sources && is_null_pointer(k, c->degrees))) return true;
	for (int i = 0; c->degrees && i < sources; destinations += int_at(k, c->degrees, i++))
		if (is_negative(k, c->degrees, i + 1, int_at(k, c->degrees, i))) return true;
	return has_bad_neighbors(k, c->destinations, destinations);
}

/* The bridge and the remote leader count at the local leader alone. */
static bool is_bad_bridge(const struct checked *k) {
	const struct call *c = k->c;
	const word *a = k->a;
	if (is_no_rank(k, c->leader, 0, INT(leader), k->comm->size)) return true;
	if (INT(leader) != k->comm->rank) return false;
	if (mt_is_bad_handle(k, MT_COMMUNICATOR, c->bridge, 0, HANDLE(bridge)) || is_no_tag(k, c->bridgetag, false)) return true;
	struct checked bridge = {c, a, k->site, (const struct comm *)mt_find(MT_COMMUNICATOR, HANDLE(bridge))};
	return bridge.comm && is_no_rank(&bridge, c->rleader, 0, INT(rleader), bridge.comm->peers);
}

bool mt_makes_bad_comm(const struct checked *k) {
	const struct call *c = k->c;
	const word *a = k->a;
	if (!k->comm) return false;
	bool needs_one_group = c->ndims || c->nnodes || c->indegree || c->leader || c->newwin || c->newfile;
	if (k->comm->inter ? needs_one_group : c->high) return FORBID("wrong-kind-of-communicator", c->comm, 0, k->comm->inter);
	if (c->color) return INT(color) < 0 && INT(color) != MPI_UNDEFINED_RANK && FORBID("negative-color", c->color, 0, INT(color));
	if (c->ndims) return is_bad_grid(k);
	if (c->edges) return is_bad_graph(k);
	if (c->sources) return is_bad_distributed_graph(k);
	return c->leader && is_bad_bridge(k);
}
