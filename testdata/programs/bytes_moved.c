/* The bytes that calls move, on 3 ranks. Forms of one exchange must agree. */
#include "common.h"

static char out[1024], in[1024];
static int tens[] = {10, 10, 10}, offsets[] = {0, 10, 20};

static void collectives(void) {
	MPI_Request request;
	void *own = me == 0 ? MPI_IN_PLACE : out;
	MPI_Alltoall(out, 10, MPI_BYTE, in, 10, MPI_BYTE, WORLD);                            // want *: moved=30
	MPI_Alltoall(MPI_IN_PLACE, 0, MPI_BYTE, in, 10, MPI_BYTE, WORLD);                    // want *: moved=30
	MPI_Alltoallv(out, tens, offsets, MPI_BYTE, in, tens, offsets, MPI_BYTE, WORLD);     // want *: moved=30
	MPI_Ialltoall(out, 10, MPI_BYTE, in, 10, MPI_BYTE, WORLD, &request);                 // want *: moved=30
	MPI_Wait(&request, MPI_STATUS_IGNORE);                                               // want *: moved=30
	MPI_Gather(own, 10, MPI_BYTE, in, 10, MPI_BYTE, 0, WORLD);                           // want 0: moved=30; 1,2: moved=10
	MPI_Gatherv(out, 10, MPI_BYTE, in, tens, offsets, MPI_BYTE, 0, WORLD);               // want 0: moved=30; 1,2: moved=10
	MPI_Scatter(out, 10, MPI_BYTE, in, 10, MPI_BYTE, 1, WORLD);                          // want 1: moved=30; 0,2: moved=10
	MPI_Scatterv(out, tens, offsets, MPI_BYTE, in, 10, MPI_BYTE, 1, WORLD);              // want 1: moved=30; 0,2: moved=10
	MPI_Allgather(out, 10, MPI_BYTE, in, 10, MPI_BYTE, WORLD);                           // want *: moved=30
	MPI_Allgatherv(out, 10, MPI_BYTE, in, tens, offsets, MPI_BYTE, WORLD);               // want *: moved=30
	MPI_Reduce_scatter_block(out, in, 10, MPI_BYTE, MPI_BOR, WORLD);                     // want *: moved=30
	MPI_Reduce_scatter(out, in, tens, MPI_BYTE, MPI_BOR, WORLD);                         // want *: moved=30
	MPI_Bcast(out, 10, MPI_BYTE, 0, WORLD);                                              // want *: moved=10
	MPI_Comm row;
	MPI_Cart_create(WORLD, 1, (int[]){3}, (int[]){0}, 0, &row);
	MPI_Neighbor_alltoall(out, 10, MPI_BYTE, in, 10, MPI_BYTE, row);                        // want 1: moved=20; 0,2: moved=10
	MPI_Neighbor_alltoallv(out, tens, offsets, MPI_BYTE, in, tens, offsets, MPI_BYTE, row); // want 1: moved=20; 0,2: moved=10
	MPI_Neighbor_allgather(out, 10, MPI_BYTE, in, 10, MPI_BYTE, row);                       // want 1: moved=20; 0,2: moved=10
	MPI_Neighbor_allgatherv(out, 10, MPI_BYTE, in, tens, offsets, MPI_BYTE, row);           // want 1: moved=20; 0,2: moved=10
}

static void messages(void) {
	MPI_Request requests[2];
	MPI_Message message;
	int to = (me + 1) % 3, from = (me + 2) % 3;
	MPI_Irecv(in, 1024, MPI_BYTE, from, 0, WORLD, &requests[0]);                                  // want *: moved=0
	MPI_Isend(out, 8, MPI_BYTE, to, 0, WORLD, &requests[1]);                                      // want *: moved=8
	MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);                                                // want *: moved=8
	MPI_Sendrecv(out, 8, MPI_BYTE, to, 0, in, 1024, MPI_BYTE, from, 0, WORLD, MPI_STATUS_IGNORE); // want *: moved=8
	MPI_Send(out, 8, MPI_BYTE, MPI_PROC_NULL, 0, WORLD);                                          // want *: moved=0
	MPI_Isend(out, 8, MPI_BYTE, to, 0, WORLD, requests);
	MPI_Mprobe(from, 0, WORLD, &message, MPI_STATUS_IGNORE);    // want *: moved=0
	MPI_Mrecv(in, 1024, MPI_BYTE, &message, MPI_STATUS_IGNORE); // want *: moved=8
	finish(requests);
}

static void files(void) {
	MPI_File file;
	MPI_File_open(MPI_COMM_SELF, "short", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
	MPI_File_write_at(file, 0, out, 100, MPI_BYTE, MPI_STATUS_IGNORE); // want 0: moved=100
	MPI_File_read_at(file, 0, in, 1024, MPI_BYTE, MPI_STATUS_IGNORE);  // want 0: moved=100
	MPI_File_close(&file);
}

int main(void) {
	begin(3);
	collectives();
	messages();
	if (me == 0) files();
	return MPI_Finalize();
}
