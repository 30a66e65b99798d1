/* Two ranks hang on a communicator and a request that were made before many other calls.
 * usage: long_ago ROUNDS */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
	int rank, late, word = 0, rounds = atoi(argv[1]);
	MPI_Comm halo;
	MPI_Request request;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (int i = 0; i < 2 * rounds; i++) {
		if (i == rounds / 2) { /* after the start, which the history keeps */
			MPI_Comm_dup(MPI_COMM_WORLD, &halo);
			MPI_Comm_set_name(halo, "halo");
			if (rank == 0) MPI_Irecv(&late, 1, MPI_INT, 1, 100, halo, &request);
			if (rank == 1) MPI_Send(&word, 1, MPI_INT, 0, 101, halo);
		}
		MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, i % 1000 ? MPI_COMM_SELF : MPI_COMM_WORLD);
	}
	if (rank == 0) MPI_Wait(&request, MPI_STATUS_IGNORE);
	MPI_Barrier(halo);
	return MPI_Finalize();
}
