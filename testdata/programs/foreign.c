/* For two ranks in a container or on another CPU. Both sum in rounds, and then rank 1 does as the
 * argument says: "hang" computes until a file "stop" appears, "crash" writes through a null pointer,
 * and anything else goes on. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { ROUNDS = 1000 };

static volatile double residual;
static int *volatile nowhere;

__attribute__((noinline)) static void relax(void) {
	while (access("stop", F_OK)) for (int i = 0; i < 1000000; i++) residual += i; // hang
}

__attribute__((noinline)) static void store(int value) {
	*nowhere = value; // crash
}

int main(int argc, char **argv) {
	int rank, sum = 0, got = -1;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	/* Its twelve arguments don't fit in registers. */
	MPI_Sendrecv(&rank, 1, MPI_INT, 1 - rank, 7, &got, 1, MPI_INT, 1 - rank, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	for (int round = 0; round < ROUNDS; round++) MPI_Reduce(&got, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
	MPI_Allreduce(&got, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	if (rank == 1) puts("ready");
	fflush(stdout);
	if (rank == 1 && !strcmp(argv[1], "hang")) relax(); // calls relax
	if (rank == 1 && !strcmp(argv[1], "crash")) store(sum); // calls store
	MPI_Barrier(MPI_COMM_WORLD); // barrier
	if (rank == 0) printf("sum %d\n", sum);
	MPI_Finalize();
	return 0;
}
