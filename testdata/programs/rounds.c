/* Sums over all ranks, round after round, and checks each sum.
 * usage: rounds [N]     without N it runs until a file named "stop" appears
 * A round is one MPI_Bcast of 4 bytes and one MPI_Allreduce of 8. The exit status is $ROUNDS_STATUS. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
	int rank, size, stop = 0;
	long rounds = 0, limit = argc > 1 ? atol(argv[1]) : 0, wrong = 0;
	const char *status = getenv("ROUNDS_STATUS");
	setvbuf(stdout, NULL, _IOLBF, 0);
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	while (!stop) {
		long sum;
		MPI_Allreduce(&rounds, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
		wrong += sum != rounds * size;
		if (++rounds == 1 && rank == 0)
			puts("running");
		if (limit == 0)
			usleep(5000);
		stop = limit ? rounds == limit : access("stop", F_OK) == 0;
		MPI_Bcast(&stop, 1, MPI_INT, 0, MPI_COMM_WORLD);
	}
	if (rank == 0)
		printf("%ld rounds on %d ranks, %ld wrong\n", rounds, size, wrong);
	MPI_Finalize();
	return status ? atoi(status) : 0;
}
