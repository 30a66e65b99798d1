/* Every constructor of communicators, intercommunicators and neighbourhoods, on 3 ranks. */
#include "common.h"

static int out[64], in[64];
static MPI_Comm made;
static void *volatile garbage = (void *)8;

static void constructors(void) {
	MPI_Request request;
	MPI_Group world, ends;
	MPI_Comm_dup(WORLD, &made); // want *: comm=MPI_COMM_WORLD begins=1
	MPI_Comm_set_name(made, "solver");
	MPI_Barrier(made);    // want *: comm=solver members=0,1,2 shared=true
	MPI_Comm_free(&made); // want *: comm=solver

	/* The library hands out the same handle again. */
	MPI_Comm_split(WORLD, 0, -me, &made);  // want *:
	MPI_Bcast(in, 1, MPI_INT, 0, made);    // want *: comm= members=2,1,0 peer=2 shared=true
	MPI_Comm_free(&made);
	MPI_Comm_split(WORLD, me == 1 ? MPI_UNDEFINED : 5, 0, &made); // want *:
	if (me != 1) MPI_Barrier(made);                               // want 0,2: members=0,2 shared=true
	if (me != 1) MPI_Comm_free(&made);
	MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made); // want *:
	MPI_Comm_free(&made);                                                      // want *: members=0,1,2 shared=true
	MPI_Comm_dup_with_info(WORLD, MPI_INFO_NULL, &made);                       // want *:
	MPI_Comm_free(&made);                                                      // want *: members=0,1,2 shared=true
	MPI_Comm_idup(WORLD, &made, &request);                                     // want *: begins=1 ends=0
	finish(&request);
	MPI_Barrier(made); // want *: members=0,1,2 shared=true
	MPI_Comm_free(&made);
	MPI_Barrier(MPI_COMM_SELF); // want *: comm=MPI_COMM_SELF; 1: members=1

	MPI_Comm_group(WORLD, &world);
	MPI_Group_incl(world, 2, (int[]){2, 0}, &ends);
	MPI_Comm_create(WORLD, ends, &made); // want *:
	for (int i = 0; me != 1 && i < 2; i++) {
		MPI_Sendrecv(out, 1, MPI_INT, me / 2, 0, in, 1, MPI_INT, MPI_ANY_SOURCE, 0, made, MPI_STATUS_IGNORE); // want 0: calls=2 comms=2 peer=2 got=2/0/4; 2: calls=2 got=0/0/4 shared=true
		MPI_Comm_free(&made);
		if (i == 0) MPI_Comm_create_group(WORLD, ends, 4, &made); // want 0,2: group=2,0 tag=4
	}
	MPI_Group_free(&ends);
	MPI_Group_free(&world);
}

/* A receive outlives its communicator, whose handle then names another. */
static void freed_while_pending(void) {
	MPI_Request requests[2];
	MPI_Comm_split(WORLD, 0, -me, &made);
	MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, 1, made, &requests[0]);
	MPI_Isend(out, 1, MPI_INT, me, 1, made, &requests[1]);
	MPI_Comm_free(&made);
	MPI_Comm_dup(WORLD, &made);
	MPI_Waitall(2, requests, (MPI_Status[2]){0}); // want 0: got=2/1/4; 1: got=1/1/4; 2: got=0/1/4
	MPI_Comm_free(&made);
}

/* Ranks 0 and 1 face rank 2. */
static void intercommunicator(void) {
	MPI_Comm side, inter;
	int root = (int[]){MPI_PROC_NULL, MPI_ROOT, 1}[me], counts[] = {2, 3}, places[] = {0, 8};
	MPI_Comm_split(WORLD, me / 2, 0, &side);
	MPI_Intercomm_create(side, 0, WORLD, me < 2 ? 2 : 0, 9, &inter); // want *:
	if (me == 1) MPI_Send(out, 1, MPI_INT, 0, 3, inter);             // want 1: peer=2
	if (me == 2) MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, 3, inter, MPI_STATUS_IGNORE); // want 2: got=1/3/4
	MPI_Bcast(in, 4, MPI_INT, root, inter); // want 0: peer=null; 1: peer=root bytes=16; 2: peer=1 bytes=16; *: shared=true
	MPI_Gatherv(out, 2, MPI_INT, in, me == 1 ? counts : garbage, me == 1 ? places : garbage, MPI_INT, root, inter); // want 0: bytes=0; 1: bytes=8 recvs=8; 2: bytes=8 recvs=
	MPI_Allgatherv(out, me < 2 ? counts[me] : 2, MPI_INT, in, counts, places, MPI_INT, inter); // want 0,1: recvs=8; 2: recvs=8,12
	MPI_Comm_dup(inter, &made);
	MPI_Comm_free(&made);                      // want *: shared=true
	MPI_Intercomm_merge(inter, me < 2, &made); // want *:
	MPI_Barrier(made);                         // want *: members=2,0,1 shared=true
	MPI_Comm_free(&made);
	MPI_Comm_free(&inter);
	MPI_Comm_free(&side);
}

/* Rank 0 sends to 1 and 2, and rank 1 to 2. */
static void neighbourhoods(void) {
	int sources[] = {0, 1}, destinations[] = {me + 1, 2}, weights[] = {1, 1};
	count_t sent[] = {me + 1, 2}, received[] = {me, 2}, twos[] = {2, 2};
	offset_t places[] = {0, 8};
	MPI_Aint bytes[] = {0, 32};
	MPI_Datatype ints[] = {MPI_INT, MPI_INT};
	MPI_Dist_graph_create_adjacent(WORLD, me, sources, weights, 2 - me, destinations, weights, MPI_INFO_NULL, 0, &made); // want *:
	ALL_FORMS(Neighbor_allgather, Ineighbor_allgather, out, 2, MPI_INT, in, 2, MPI_INT, made); // want *: bytes=8 shared=true
	ALL_FORMS(Neighbor_allgatherv, Ineighbor_allgatherv, out, 2, MPI_INT, in, twos, places, MPI_INT, made); // want 0: recvs=; 1: recvs=8; 2: recvs=8,8
	ALL_FORMS(Neighbor_alltoall, Ineighbor_alltoall, out, 3, MPI_INT, in, 3, MPI_INT, made); // want *: bytes=12
	ALL_FORMS(Neighbor_alltoallv, Ineighbor_alltoallv, out, sent, places, MPI_INT, in, received, places, MPI_INT, made); // want 0: sends=4,8 recvs=; 1: sends=8 recvs=4; 2: sends= recvs=8,8
	ALL_FORMS(Neighbor_alltoallw, Ineighbor_alltoallw, out, sent, bytes, ints, in, received, bytes, ints, made); // want 0: sends=4,8; 1: sends=8 recvs=4; 2: recvs=8,8
	MPI_Comm_free(&made);
}

static void topologies(void) {
	MPI_Comm column;
	int ones[] = {1, 1, 1, 1}, places[] = {0, 1, 2, 3}, next = (me + 1) % 3;
	MPI_Cart_create(WORLD, 2, (int[]){3, 1}, (int[]){0, 0}, 0, &made);                 // want *:
	MPI_Neighbor_alltoallv(out, ones, places, MPI_INT, in, ones, places, MPI_INT, made); // want 1: sends=4,4,4,4
	MPI_Cart_sub(made, (int[]){0, 1}, &column);                                        // want *:
	MPI_Comm_free(&column);                                                            // want 0: members=0; 2: members=2
	MPI_Comm_free(&made);
	MPI_Graph_create(WORLD, 3, (int[]){1, 3, 4}, (int[]){1, 0, 2, 1}, 0, &made);       // want *:
	MPI_Neighbor_alltoallv(out, ones, places, MPI_INT, in, ones, places, MPI_INT, made); // want 0,2: sends=4; 1: sends=4,4
	MPI_Comm_free(&made);
	MPI_Dist_graph_create(WORLD, 1, &me, ones, &next, ones, MPI_INFO_NULL, 0, &made); // want *:
	MPI_Comm_free(&made);                                                             // want *: members=0,1,2 shared=true
}

int main(void) {
	begin(3);
	constructors();
	freed_while_pending();
	intercommunicator();
	neighbourhoods();
	topologies();
	return MPI_Finalize();
}
