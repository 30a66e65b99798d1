/* Every rank waits inside MPI in a way of its own, until rank 0 has slept.
 * usage: waiting SECONDS [init]
 * It needs three ranks or more to finish.
 * With "init" rank 0 sleeps before MPI_Init. A rank that notices any disturbance exits with 1. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))

static int token;

FRAME static int start(void) { return MPI_Init(NULL, NULL) != MPI_SUCCESS; }

FRAME static int rest(unsigned seconds) { return sleep(seconds) != 0; }

FRAME static int receive(void) {
	return MPI_Recv(&token, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS;
}

FRAME static int keep_testing(void) {
	MPI_Request request;
	int done = 0, failed = MPI_Irecv(&token, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
	while (!failed && !done) failed = MPI_Test(&request, &done, MPI_STATUS_IGNORE);
	return failed;
}

FRAME static int finish(void) { return MPI_Finalize() != MPI_SUCCESS; }

static int is_first(const char *variable) { return getenv(variable) && strcmp(getenv(variable), "0") == 0; }

int main(int argc, char **argv) {
	unsigned seconds = (unsigned)atoi(argv[1]);
	int rank, disturbed = 0;
	if (argc > 2 && (is_first("OMPI_COMM_WORLD_RANK") || is_first("PMI_RANK"))) disturbed |= rest(seconds);
	disturbed |= start();
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (rank == 0) {
		disturbed |= rest(seconds);
		for (int peer = 1; peer <= 2; peer++) MPI_Send(&token, 1, MPI_INT, peer, 0, MPI_COMM_WORLD);
	}
	if (rank == 1) disturbed |= receive();
	if (rank == 2) disturbed |= keep_testing();
	return finish() || disturbed;
}
