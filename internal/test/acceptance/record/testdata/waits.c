/* usage: waits phases SECONDS...   rank 0 sleeps for each time, while the others wait in a barrier
 *                                  (for "held", until a file "stop" appears)
 *        waits knot                ranks 0 and 1 deadlock; 2 and 3 work until a file "stop" appears
 *        waits compute SECONDS     all ranks sleep
 *        waits late-start          rank 1 never calls MPI_Init */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void knot(int rank) {
	int stop = 0, theirs = 0;
	if (rank < 2)
		MPI_Recv(&stop, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	while (!stop && !theirs) {
		usleep(20000);
		stop = access("stop", F_OK) == 0;
		MPI_Sendrecv(&stop, 1, MPI_INT, 5 - rank, 0, &theirs, 1, MPI_INT, 5 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
}

int main(int argc, char **argv) {
	int rank;
	if (strcmp(argv[1], "late-start") == 0 && strcmp(getenv("OMPI_COMM_WORLD_RANK"), "1") == 0)
		pause();
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (strcmp(argv[1], "knot") == 0)
		knot(rank);
	for (int i = 2; i < argc; i++) {
		while (rank == 0 && strcmp(argv[i], "held") == 0 && access("stop", F_OK) != 0)
			usleep(20000);
		if (rank == 0 || strcmp(argv[1], "compute") == 0)
			usleep(atof(argv[i]) * 1e6);
		MPI_Barrier(MPI_COMM_WORLD);
	}
	MPI_Finalize();
	return 0;
}
