/* Patterns of traffic between hosts.  usage: traffic PATTERN KiB ROUNDS
 *   allreduce   a time step of 20 ms, and then a sum
 *   alltoall    every rank to every other
 *   held        small broadcasts until a file "go" appears, and then large ones
 *   gather      every rank to rank 0
 *   deadlock    alltoall, after which ranks 0 and 1 each wait for the other
 *   deaf        rank 0 floods rank 1, which sleeps
 * Rank 0 prints "under way" after the first round. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
	if (argc != 4) return 2;
	const char *pattern = argv[1];
	int rank, size, n = atoi(argv[2]) << 10, rounds = atoi(argv[3]);
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	char *out = calloc(size, n + 8), *in = calloc(size, n + 8);
	MPI_Barrier(MPI_COMM_WORLD);
	for (int go = strcmp(pattern, "held"); !go;) {
		usleep(20000);
		go = access("go", F_OK) == 0;
		MPI_Bcast(&go, 1, MPI_INT, 0, MPI_COMM_WORLD);
		MPI_Barrier(MPI_COMM_WORLD);
	}
	for (int round = 0; round < rounds; round++) {
		if (!strcmp(pattern, "allreduce")) {
			usleep(20000);
			MPI_Allreduce(out, in, n / 8 + 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
		} else if (!strcmp(pattern, "held")) {
			MPI_Bcast(out, n, MPI_BYTE, 0, MPI_COMM_WORLD);
		} else if (!strcmp(pattern, "gather")) {
			MPI_Gather(out, n, MPI_BYTE, in, n, MPI_BYTE, 0, MPI_COMM_WORLD);
		} else if (!strcmp(pattern, "deaf")) {
			if (rank == 0) MPI_Send(out, n, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
			if (rank == 1) pause();
		} else {
			MPI_Alltoall(out, n, MPI_BYTE, in, n, MPI_BYTE, MPI_COMM_WORLD);
		}
		if (rank == 0 && round == 0) {
			puts("under way");
			fflush(stdout);
		}
	}
	if (!strcmp(pattern, "deadlock") && rank < 2) MPI_Recv(in, 1, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Finalize();
	return 0;
}
