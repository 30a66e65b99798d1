/* Members and neighbours, through calls that need no other rank. */
#include <stdlib.h>

#include "groups.h"

word mt_world_group;

struct stride {
	int first, step, count;
};

static void append_stride(struct words *list, struct stride s) {
	mt_append(list, (uint64_t)(uint32_t)s.first << 32 | (uint32_t)s.step);
	mt_append(list, s.count);
}

static void append_strides(struct words *list, const int *ranks, int size) {
	struct stride s = {0};
	for (int i = 0; i < size; i++) {
		int rank = ranks[i] < 0 ? MT_OUTSIDE_JOB : ranks[i];
		if (s.count == 1) s.step = rank - s.first;
		if (s.count && rank == s.first + s.step * s.count) {
			s.count++;
			continue;
		}
		if (s.count) append_stride(list, s);
		s = (struct stride){.first = rank, .count = 1};
	}
	if (s.count) append_stride(list, s);
}

/* Appends the group's world ranks as strides, and returns its size. */
int mt_append_group(struct words *list, word group) {
	int size = 0;
	word world = LOAD(mt_world_group);
	if (!world || !group || group == mt_abi.group_null || QUERY(Group_size, group, &size) || !size) return 0;
	if (group == world) { /* translating takes some libraries the square of the size */
		append_stride(list, (struct stride){.step = size > 1, .count = size});
		return size;
	}
	int *ranks = malloc(2 * sizeof *ranks * size);
	for (int i = 0; ranks && i < size; i++) ranks[i] = i;
	if (ranks && !QUERY(Group_translate_ranks, group, size, ranks, world, ranks + size))
		append_strides(list, ranks + size, size);
	else
		list->failed = true;
	free(ranks);
	return size;
}

/* Appends the sources and then the destinations of a topology, and counts them in comm. */
void mt_append_neighbors(struct words *list, word handle, struct comm *comm) {
	int topology = MPI_UNDEFINED_RANK, in = 0, out = 0, weighted;
	QUERY(Topo_test, handle, &topology);
	if (topology == mt_abi.cart && !QUERY(Cartdim_get, handle, &in)) out = in *= 2;
	if (topology == mt_abi.graph && !QUERY(Graph_neighbors_count, handle, comm->rank, &in)) out = in;
	if (topology == mt_abi.dist_graph) QUERY(Dist_graph_neighbors_count, handle, &in, &out, &weighted);
	if (in + out == 0) return;

	int *sources = calloc(2 * (size_t)(in + out), sizeof *sources);
	if (!sources) {
		list->failed = true;
		return;
	}
	int *weights = sources + in + out;
	if (topology == mt_abi.dist_graph) QUERY(Dist_graph_neighbors, handle, in, sources, weights, out, sources + in, weights + in);
	if (topology == mt_abi.graph) QUERY(Graph_neighbors, handle, comm->rank, in, sources);
	for (int i = 0; topology == mt_abi.cart && i < in; i += 2) QUERY(Cart_shift, handle, i / 2, 1, sources + i, sources + i + 1);
	for (int i = 0; i < in + out; i++) {
		int neighbor = sources[topology == mt_abi.dist_graph ? i : i % in];
		mt_append(list, neighbor < 0 ? MT_PROC_NULL : neighbor);
	}
	comm->sources = in;
	comm->destinations = out;
	free(sources);
}
