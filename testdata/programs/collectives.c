/* Every collective in every form, on 3 ranks. An argument that MPI ignores holds garbage. */
#include "common.h"

static int out[64], in[64];
static count_t counts[] = {1, 2, 3};
static offset_t places[] = {0, 8, 16}, bytes[] = {0, 32, 64};
static void *volatile garbage = (void *)8;

#define AT_ROOT(value, elsewhere) (me == 1 ? (value) : (elsewhere))
#define ROOT_TYPE AT_ROOT(MPI_INT, MPI_DATATYPE_NULL)

static void rooted(void) {
	ALL_FORMS(Bcast, Ibcast, in, 5, MPI_INT, 2, WORLD); // want *: bytes=20 peer=2 begins=1
	ALL_FORMS(Reduce, Ireduce, out, in, 3, MPI_INT, MPI_MAX, 1, WORLD); // want *: bytes=12 peer=1 op=MPI_MAX
	ALL_FORMS(Gather, Igather, out, 2, MPI_INT, in, AT_ROOT(2, 999), ROOT_TYPE, 1, WORLD); // want 0,2: bytes=8 recv=0; 1: bytes=8 recv=8
	ALL_FORMS(Gatherv, Igatherv, out, me + 1, MPI_INT, in, AT_ROOT(counts, garbage), AT_ROOT(places, garbage), ROOT_TYPE, 1, WORLD); // want 0: bytes=4 recvs=; 1: bytes=8 recv=24 recvs=4,8,12; 2: bytes=12
	ALL_FORMS(Scatter, Iscatter, out, AT_ROOT(2, 999), ROOT_TYPE, in, 2, MPI_INT, 1, WORLD); // want *: bytes=8 recv=8
	ALL_FORMS(Scatterv, Iscatterv, out, AT_ROOT(counts, garbage), AT_ROOT(places, garbage), ROOT_TYPE, in, me + 1, MPI_INT, 1, WORLD); // want 0: bytes=4 sends=; 1: bytes=24 recv=8 sends=4,8,12; 2: bytes=12
}

static void unrooted(void) {
	count_t mine[] = {me + 1, me + 1, me + 1}, ones[] = {1, 1, 1};
	MPI_Datatype types[] = {MPI_CHAR, MPI_INT, MPI_DOUBLE}, my_types[] = {types[me], types[me], types[me]};
	ALL_FORMS(Allgather, Iallgather, out, 2, MPI_INT, in, 2, MPI_INT, WORLD); // want *: bytes=8 recv=8 peer=none
	ALL_FORMS(Allgatherv, Iallgatherv, out, me + 1, MPI_INT, in, counts, places, MPI_INT, WORLD); // want *: recv=24 recvs=4,8,12; 2: bytes=12
	ALL_FORMS(Alltoall, Ialltoall, out, 3, MPI_INT, in, 3, MPI_INT, WORLD); // want *: bytes=12 recv=12
	ALL_FORMS(Alltoallv, Ialltoallv, out, counts, places, MPI_INT, in, mine, places, MPI_INT, WORLD); // want *: bytes=24 sends=4,8,12; 2: recv=36 recvs=12,12,12
	ALL_FORMS(Alltoallw, Ialltoallw, out, ones, bytes, types, in, ones, bytes, my_types, WORLD); // want *: bytes=13 sends=1,4,8; 0: recvs=1,1,1; 2: recv=24
	ALL_FORMS(Allreduce, Iallreduce, out, in, 4, MPI_INT, MPI_SUM, WORLD); // want *: bytes=16 op=MPI_SUM
	ALL_FORMS(Reduce_scatter, Ireduce_scatter, out, in, counts, MPI_INT, MPI_MIN, WORLD); // want *: bytes=24 op=MPI_MIN
	ALL_FORMS(Reduce_scatter_block, Ireduce_scatter_block, out, in, 2, MPI_INT, MPI_BOR, WORLD); // want *: bytes=8 op=MPI_BOR
	ALL_FORMS(Scan, Iscan, out, in, 1, MPI_INT, MPI_PROD, WORLD);                 // want *: bytes=4 op=MPI_PROD
	ALL_FORMS(Exscan, Iexscan, out, in, 1, MPI_2INT, MPI_MAXLOC, WORLD);          // want *: bytes=8 op=MPI_MAXLOC
}

static void in_place(void) {
	count_t twos[] = {2, 2, 2};
	MPI_Datatype ints[] = {MPI_INT, MPI_INT, MPI_INT};
	WIDE(Allreduce)(MPI_IN_PLACE, in, 2, MPI_INT, MPI_SUM, WORLD); // want *: bytes=8
	WIDE(Gather)(AT_ROOT(MPI_IN_PLACE, out), AT_ROOT(999, 2), AT_ROOT(MPI_DATATYPE_NULL, MPI_INT), in, 2, MPI_INT, 1, WORLD); // want *: bytes=8
	WIDE(Scatter)(out, 2, MPI_INT, AT_ROOT(MPI_IN_PLACE, in), AT_ROOT(999, 2), AT_ROOT(MPI_DATATYPE_NULL, MPI_INT), 1, WORLD); // want *: bytes=8
	WIDE(Allgather)(MPI_IN_PLACE, 999, MPI_DATATYPE_NULL, in, 2, MPI_INT, WORLD); // want *: bytes=8 recv=8
	WIDE(Allgatherv)(MPI_IN_PLACE, 999, MPI_DATATYPE_NULL, in, counts, places, MPI_INT, WORLD); // want *: bytes=24 recvs=4,8,12
	WIDE(Alltoallv)(MPI_IN_PLACE, garbage, garbage, MPI_DATATYPE_NULL, in, twos, places, MPI_INT, WORLD); // want *: bytes=24 recvs=8,8,8
	WIDE(Alltoallw)(MPI_IN_PLACE, NULL, NULL, NULL, in, twos, bytes, ints, WORLD); // want *: bytes=24 recvs=8,8,8
}

/* The same arrays with new contents are a new call. */
static void changing_counts(void) {
	count_t each[3];
	for (int n = 1; n <= 2; n++) {
		each[0] = each[1] = each[2] = n;
		WIDE(Alltoallv)(out, each, places, MPI_INT, in, each, places, MPI_INT, WORLD); // want *: calls=2 sends=4,4,4|8,8,8
	}
}

/* What a reduction's own function does happens inside the outer call. */
static void keep_first(void *a, void *b, int *n, MPI_Datatype *type) {
	int size;
	MPI_Type_size(*type, &size);
	for (int i = 0; i < *n * size; i++) ((char *)b)[i] = ((char *)a)[i];
}

int main(void) {
	MPI_Op own;
	MPI_Request request;
	begin(3);
	MPI_Barrier(WORLD);                    // want *: bytes=0 peer=none begins=1 ends=1
	MPI_Ibarrier(WORLD, &request);         // want *: begins=1 ends=0
	MPI_Wait(&request, MPI_STATUS_IGNORE); // want *: begins=0 ends=1
	rooted();
	unrooted();
	in_place();
	changing_counts();
	MPI_Op_create(keep_first, 0, &own);
	out[0] = 7 + me;
	MPI_Allreduce(out, in, 1, MPI_INT, own, WORLD); // want *: op=user
	CHECK(in[0] == 7);
	MPI_Op_free(&own);
	return MPI_Finalize();
}
