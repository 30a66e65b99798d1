/* More requests, tags, sizes and communicators than any small table holds, on 1 rank. */
#include "common.h"

enum { REQUESTS = 5000, SIZES = 20000, COMMS = 1000 };
static MPI_Request requests[2 * REQUESTS];
static MPI_Status *volatile no_statuses = MPI_STATUSES_IGNORE;
static char out[SIZES], in[REQUESTS];
static MPI_Comm comms[COMMS];

int main(void) {
	begin(1);
	for (int i = 0; i < REQUESTS; i++) MPI_Irecv(in + i, 1, MPI_CHAR, MPI_ANY_SOURCE, i, WORLD, &requests[i]); // want 0: calls=5000 begins=5000
	for (int i = 0; i < REQUESTS; i++) MPI_Isend(out, 1, MPI_CHAR, 0, i, WORLD, &requests[REQUESTS + i]);      // want 0: calls=5000 begins=5000
	MPI_Waitall(2 * REQUESTS, requests, no_statuses);                       // want 0: ends=10000
	for (int n = 0; n < SIZES; n++) MPI_Bcast(out, n, MPI_CHAR, 0, WORLD);  // want 0: calls=20000 total=199990000
	for (int i = 0; i < COMMS; i++) MPI_Comm_dup(WORLD, &comms[i]);         // want 0: calls=1000
	for (int i = 0; i < COMMS; i++) MPI_Barrier(comms[i]);                  // want 0: calls=1000 comms=1000
	for (int i = 0; i < COMMS; i++) MPI_Comm_free(&comms[i]);               // want 0: calls=1000 comms=1000
	return MPI_Finalize();
}
