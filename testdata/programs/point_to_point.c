/* Every kind of send, receive, probe and completion, on 2 ranks. */
#include "common.h"

static int out[64], in[64], flag;
static MPI_Request request, requests[3];
static MPI_Status status, statuses[3];
static MPI_Status *volatile no_statuses = MPI_STATUSES_IGNORE; /* gcc takes MPICH's for an empty array */

static void send_in_every_mode(void) {
	static char space[4096];
	void *detached;
	count_t size;
	MPI_Buffer_attach(space, sizeof space);
	WIDE(Send)(out, 1, MPI_INT, 1, 1, WORLD);  // want 0: bytes=4 peer=1 tag=1 comm=MPI_COMM_WORLD begins=1 ends=1
	WIDE(Ssend)(out, 2, MPI_INT, 1, 2, WORLD); // want 0: bytes=8 peer=1 tag=2
	WIDE(Bsend)(out, 3, MPI_INT, 1, 3, WORLD); // want 0: bytes=12 peer=1 tag=3
	WIDE(Isend)(out, 4, MPI_INT, 1, 4, WORLD, &requests[0]);  // want 0: bytes=16 tag=4 begins=1 ends=0
	WIDE(Issend)(out, 5, MPI_INT, 1, 5, WORLD, &requests[1]); // want 0: bytes=20 tag=5
	WIDE(Ibsend)(out, 6, MPI_INT, 1, 6, WORLD, &requests[2]); // want 0: bytes=24 tag=6
	MPI_Waitall(3, requests, statuses);                       // want 0: ends=3
	WIDE(Buffer_detach)(&detached, &size);                    // want 0:
	MPI_Barrier(WORLD);
	WIDE(Rsend)(out, 7, MPI_INT, 1, 7, WORLD);            // want 0: bytes=28 tag=7
	WIDE(Irsend)(out, 8, MPI_INT, 1, 8, WORLD, &request); // want 0: bytes=32 tag=8
	MPI_Request_free(&request);                           // want 0: freed=1
	for (int tag = 9; tag < 16; tag++) MPI_Send(out, tag, MPI_INT, 1, tag, WORLD); // want 0: calls=7
}

static void receive_with_wildcards(void) {
	int index;
	WIDE(Recv)(in, 64, MPI_INT, 0, 1, WORLD, &status);                              // want 1: bytes=256 peer=0 got=0/1/4
	WIDE(Recv)(in, 64, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE); // want 1: peer=any tag=-1 got=0/2/8
	WIDE(Irecv)(in, 64, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);     // want 1: peer=any begins=1
	MPI_Wait(&request, MPI_STATUS_IGNORE);                                          // want 1: got=0/3/12
	for (int i = 0; i < 3; i++) MPI_Irecv(in + 8 * i, 8, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[i]);
	MPI_Waitall(3, requests, no_statuses); // want 1: got=0/4/16,0/5/20,0/6/24
	MPI_Irecv(in, 8, MPI_INT, MPI_ANY_SOURCE, 7, WORLD, &requests[1]);
	MPI_Irecv(in + 8, 8, MPI_INT, MPI_ANY_SOURCE, 8, WORLD, &request);
	MPI_Barrier(WORLD);
	MPI_Waitany(3, requests, &index, MPI_STATUS_IGNORE); // want 1: got=0/7/28
	MPI_Waitany(3, requests, &index, MPI_STATUS_IGNORE); // want 1: ends=0
	CHECK(index == MPI_UNDEFINED);
	do MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE); // want 1: ends=0
	while (!flag);
	MPI_Test(&request, &flag, MPI_STATUS_IGNORE); // want 1: got=0/8/32
}

static void complete_in_every_way(void) {
	int index, done, indices[3];
	MPI_Irecv(in, 64, MPI_INT, 0, MPI_ANY_TAG, WORLD, &requests[2]);
	MPI_Waitsome(3, requests, &done, indices, no_statuses); // want 1: got=0/9/36
	MPI_Irecv(in, 64, MPI_INT, 0, MPI_ANY_TAG, WORLD, &requests[1]);
	do MPI_Testsome(3, requests, &done, indices, statuses); // want 1: got=0/10/40
	while (!done);
	CHECK(done == 1 && indices[0] == 1 && statuses[0].MPI_TAG == 10);
	MPI_Irecv(in, 64, MPI_INT, 0, MPI_ANY_TAG, WORLD, &requests[2]);
	do MPI_Testany(3, requests, &index, &flag, MPI_STATUS_IGNORE); // want 1: got=0/11/44
	while (!flag);
	MPI_Irecv(in, 64, MPI_INT, 0, MPI_ANY_TAG, WORLD, &requests[1]);
	do MPI_Testall(3, requests, &flag, no_statuses); // want 1: got=0/12/48
	while (!flag);
}

static void probe(void) {
	MPI_Message message;
	for (int i = 0; i < 1000; i++) MPI_Iprobe(0, 99, WORLD, &flag, &status); // want 1: calls=0 polls=1000
	MPI_Probe(MPI_ANY_SOURCE, 13, WORLD, MPI_STATUS_IGNORE);                 // want 1: tag=13 ends=0
	MPI_Iprobe(0, 13, WORLD, &flag, &status);                                // want 1: polls=0 ends=0
	MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, MPI_STATUS_IGNORE); // want 1: got=0/13/52
	WIDE(Mrecv)(in, 13, MPI_INT, &message, MPI_STATUS_IGNORE);               // want 1: bytes=52 got=
	do MPI_Improbe(0, MPI_ANY_TAG, WORLD, &flag, &message, &status);         // want 1: got=0/14/56
	while (!flag);
	WIDE(Imrecv)(in, 14, MPI_INT, &message, &request); // want 1: bytes=56
	MPI_Wait(&request, &status);                       // want 1: ends=1 got=
	MPI_Recv(in, 15, MPI_INT, 0, 15, WORLD, &status);
}

static void exchange(void) {
	int other = 1 - me;
	WIDE(Sendrecv)(out, 2 + me, MPI_INT, other, me, in, 9, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE); // want 0: bytes=8 recv=36 got=1/1/12 ends=2; 1: bytes=12 got=0/0/8
	WIDE(Sendrecv_replace)(in, 5, MPI_INT, other, 3, other, 3, WORLD, &status); // want 0: bytes=20 got=1/3/20; 1: got=0/3/20
	MPI_Send(out, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);                         // want *: peer=null begins=0
	MPI_Irecv(in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);               // want *: peer=null begins=0
	MPI_Wait(&request, &status);                                                // want *: ends=0
}

static void persist(void) {
	WIDE(Recv_init)(in, 64, MPI_INT, MPI_ANY_SOURCE, 20, WORLD, &requests[0]); // want *: bytes=256 begins=0
	WIDE(Send_init)(out, 3, MPI_INT, 1 - me, 20, WORLD, &requests[1]);         // want *: bytes=12 begins=0
	for (int i = 0; i < 3; i++) {
		MPI_Startall(2, requests);             // want *: calls=3 begins=6
		MPI_Waitall(2, requests, no_statuses); // want 0: calls=3 ends=6 got=1/20/12; 1: calls=3 got=0/20/12
	}
	MPI_Waitall(2, requests, statuses); // want *: ends=0
	MPI_Request_free(&requests[1]);     // want *: ends=0
	WIDE(Ssend_init)(out, 4, MPI_INT, 1 - me, 20, WORLD, &requests[1]); // want *: bytes=16
	MPI_Start(&requests[0]);            // want *: begins=1
	run_once(&requests[1]);
	MPI_Wait(&requests[0], &status); // want 0: got=1/20/16; 1: got=0/20/16
	MPI_Request_free(&requests[0]);
}

static void cancel(void) {
	MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, 77, WORLD, &request);
	MPI_Cancel(&request);                  // want *: ends=0
	MPI_Wait(&request, MPI_STATUS_IGNORE); // want *: cancelled=1 got=
}

int main(void) {
	begin(2);
	if (me == 0) {
		send_in_every_mode();
	} else {
		receive_with_wildcards();
		complete_in_every_way();
		probe();
	}
	MPI_Barrier(WORLD);
	exchange();
	persist();
	cancel();
	return MPI_Finalize(); // want *:
}
