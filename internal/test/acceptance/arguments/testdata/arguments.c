/* On 2 ranks. With no argument it does what is lawful and looks wrong. With the name of a mistake it
 * makes that, on the line that ends in the name. "rejected" makes many, under MPI_ERRORS_RETURN. */
#include <limits.h>
#include <mpi.h>
#include <stddef.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

static const char *mistake = "";
static int rank, out[8], in[8];

static int is(const char *name) { return !strcmp(mistake, name); }

static void lawful_buffers(void) {
	MPI_Aint address;
	MPI_Datatype absolute, even, odd;
	MPI_Get_address(out, &address);
	MPI_Type_create_hindexed(1, (int[]){1}, &address, MPI_INT, &absolute);
	MPI_Type_commit(&absolute);
	MPI_Bcast(MPI_BOTTOM, 1, absolute, 0, WORLD);
	MPI_Type_free(&absolute);
	MPI_Type_create_indexed_block(2, 1, (int[]){0, 2}, MPI_INT, &even);
	MPI_Type_create_indexed_block(2, 1, (int[]){1, 3}, MPI_INT, &odd);
	MPI_Type_commit(&even);
	MPI_Type_commit(&odd);
	MPI_Sendrecv(out, 1, even, !rank, 0, out, 1, odd, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
	MPI_Type_free(&even);
	MPI_Type_free(&odd);
	MPI_Sendrecv(NULL, 0, MPI_INT, !rank, 32767, NULL, 0, MPI_INT, !rank, 32767, WORLD, MPI_STATUS_IGNORE);
	MPI_Send(out, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
	MPI_Reduce(rank ? out : MPI_IN_PLACE, rank ? NULL : in, 1, MPI_INT, MPI_SUM, 0, WORLD);
	MPI_Gather(out, 1, MPI_INT, rank ? out : in, rank ? -1 : 1, rank ? MPI_DATATYPE_NULL : MPI_INT, 0, WORLD);
	MPI_Scatter(rank ? NULL : out, 1, MPI_INT, rank ? in : MPI_IN_PLACE, 1, MPI_INT, 0, WORLD);
	MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, (int[]){1, 1}, (int[]){1, 0}, MPI_INT, WORLD);
	MPI_Gatherv(out, 1, MPI_INT, in, rank ? NULL : (int[]){1, 1}, rank ? NULL : (int[]){0, 1}, MPI_INT, 0, WORLD);
}

static void lawful_handles(void) {
	MPI_Datatype pair, pairs, copy, inner;
	MPI_Type_contiguous(2, MPI_INT, &pair);
	MPI_Type_contiguous(2, pair, &pairs); /* the inner one needs no commit */
	MPI_Type_free(&pair);
	MPI_Type_commit(&pairs);
	MPI_Type_dup(pairs, &copy);
	MPI_Bcast(out, 1, copy, 0, WORLD);
	MPI_Type_get_contents(pairs, 1, 0, 1, in, NULL, &inner); /* it may have the freed handle */
	MPI_Type_free(&inner);
	MPI_Type_free(&pairs);
	MPI_Type_free(&copy);

	MPI_Group all, again, some;
	MPI_Comm_group(WORLD, &all);
	MPI_Comm_group(WORLD, &again);
	MPI_Group_free(&again);
	MPI_Group_range_incl(all, 1, (int[][3]){{1, 0, -1}}, &some);
	MPI_Group_free(&some);
	MPI_Group_free(&all);

	MPI_Comm alone, bridge, grid;
	MPI_Comm_split(WORLD, rank ? MPI_UNDEFINED : 0, -1, &alone);
	if (!rank) MPI_Comm_free(&alone);
	MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, !rank, 1, &bridge);
	MPI_Reduce(out, in, 1, MPI_INT, MPI_SUM, rank ? 0 : MPI_ROOT, bridge);
	MPI_Comm_free(&bridge);
	MPI_Cart_create(WORLD, 1, (int[]){2}, (int[]){0}, 0, &grid);
	MPI_Neighbor_allgather(out, 1, MPI_INT, in, 1, MPI_INT, grid);
	MPI_Comm_free(&grid);
}

static MPI_Datatype attached;

static int copy_attribute(MPI_Datatype type, int key, void *state, void *value, void *copy, int *copied) {
	(void)type, (void)key, (void)state, (void)value, (void)copy;
	*copied = 0;
	MPI_Type_contiguous(3, MPI_INT, &attached);
	MPI_Type_commit(&attached);
	return MPI_SUCCESS;
}

/* Freed handles come back from a callback of MPI_Type_dup, and from an extension. */
static void lawful_reuse(void) {
	enum { MANY = 16 };
	int key;
	MPI_Datatype holder, copy, earlier[MANY];
	MPI_Type_create_keyval(copy_attribute, MPI_TYPE_NULL_DELETE_FN, &key, NULL);
	MPI_Type_contiguous(2, MPI_INT, &holder);
	MPI_Type_set_attr(holder, key, NULL);
	for (int i = 0; i < MANY; i++) MPI_Type_contiguous(2, MPI_INT, &earlier[i]);
	for (int i = 0; i < MANY; i++) MPI_Type_free(&earlier[i]);
	MPI_Type_dup(holder, &copy);
	MPI_Bcast(out, 1, attached, 0, WORLD);
	MPI_Type_free(&attached);
	MPI_Type_free(&copy);
	MPI_Type_free(&holder);
	MPI_Type_free_keyval(&key);
#ifdef MPIX_STREAM_NULL
	MPI_Comm comm;
	MPI_Comm_dup(MPI_COMM_SELF, &comm);
	MPI_Comm_free(&comm);
	MPIX_Stream_comm_create(MPI_COMM_SELF, MPIX_STREAM_NULL, &comm);
	MPI_Barrier(comm);
	MPI_Comm_free(&comm);
#endif
}

static void exchange(int waits) {
	MPI_Request request;
	MPI_Recv_init(in, 1, MPI_INT, !rank, 5, WORLD, &request);
	for (int round = 0; round < 2; round++) {
		MPI_Start(&request); // restart
		if (!waits) continue;
		MPI_Send(out, 1, MPI_INT, !rank, 5, WORLD);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
	}
	MPI_Request_free(&request);
}

static void rejected(void) {
	MPI_Group all, some;
	MPI_Comm made;
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
	MPI_Comm_group(WORLD, &all);
	MPI_Send(out, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD);
	MPI_Allreduce(out, in, 1, MPI_INT, MPI_OP_NULL, WORLD);
	MPI_Cart_create(WORLD, 2, (int[]){2, 3}, (int[]){0, 0}, 0, &made);
	MPI_Group_incl(all, 1, (int[]){2}, &some);
	MPI_Group_free(&all);
}

/* Open MPI lets these through when it does not check parameters. */
static void unchecked(void) {
	MPI_Datatype pair;
	MPI_Comm part;
	MPI_Type_contiguous(2, MPI_INT, &pair);
	MPI_Send(out, 1, pair, MPI_PROC_NULL, 0, WORLD);
	MPI_Type_free(&pair);
	MPI_Sendrecv(out, 1, MPI_INT, !rank, 0, out, 1, MPI_INT, !rank, 0, WORLD, MPI_STATUS_IGNORE);
	MPI_Comm_split(WORLD, -5, 0, &part);
	MPI_Comm_free(&part);
	MPI_Allgatherv(out, 1, MPI_INT, in, (int[]){1, 1}, (int[]){0, 0}, MPI_INT, WORLD);
}

static void make_mistake(void) {
	MPI_Datatype type, copy;
	if (is("rejected")) rejected();
	if (is("unchecked")) unchecked();
	if (is("restart")) exchange(0);
	if (is("again")) MPI_Init(NULL, NULL); // again
	if (is("null")) MPI_Allreduce(NULL, in, 4, MPI_INT, MPI_SUM, WORLD); // null
	if (is("length")) MPI_Type_indexed(2, (int[]){1, -3}, (int[]){0, 1}, MPI_INT, &type); // length
	if (is("wrapped")) MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_CHAR, in, (int[]){1, 1}, (int[]){INT_MAX, INT_MIN}, MPI_CHAR, WORLD); // wrapped
	if (is("hang")) MPI_Recv(in, 1, MPI_INT, !rank, -9, WORLD, MPI_STATUS_IGNORE); // hang
	if (is("freed")) {
		MPI_Type_contiguous(2, MPI_INT, &type);
		MPI_Type_commit(&type);
		copy = type;
		MPI_Type_free(&type);
		MPI_Bcast(out, 1, copy, 0, WORLD); // freed
	}
}

int main(int argc, char **argv) {
	int flag;
	if (argc > 1) mistake = argv[1];
	MPI_Initialized(&flag);
	if (is("early")) MPI_Comm_rank(WORLD, &rank); // early
	if (is("early-send")) MPI_Send(out, 1, MPI_INT, 0, 0, WORLD); // early-send
	MPI_Init(NULL, NULL);
	MPI_Comm_rank(WORLD, &rank);
	if (argc > 1) {
		make_mistake();
	} else {
		lawful_buffers();
		lawful_handles();
		lawful_reuse();
		exchange(1);
	}
	MPI_Finalize();
	if (is("late")) MPI_Barrier(WORLD); // late
	return MPI_Finalized(&flag);
}
