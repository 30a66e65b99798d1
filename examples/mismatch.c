/* A correct program that reports each step, to run with settings that differ by host. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
	int rank, size, max = 1 << 18;
	char host[64];
	int *a = calloc(max, sizeof *a), *b = calloc(max, sizeof *b);
	setvbuf(stdout, NULL, _IOLBF, 0);
	gethostname(host, sizeof host);
	printf("%s enters Init\n", host);
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	for (int n = 1; n <= max; n *= 8) {
		printf("%s enters Barrier\n", host);
		MPI_Barrier(MPI_COMM_WORLD);
		printf("%s enters Sendrecv(%d ints)\n", host, n);
		MPI_Sendrecv(a, n, MPI_INT, (rank + 1) % size, 0, b, n, MPI_INT, (rank + size - 1) % size, 0,
			     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		printf("%s enters Allreduce(%d ints)\n", host, n);
		MPI_Allreduce(a, b, n, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
		printf("%s enters Bcast(%d ints)\n", host, n);
		MPI_Bcast(a, n, MPI_INT, 0, MPI_COMM_WORLD);
	}
	printf("%s enters Finalize\n", host);
	MPI_Finalize();
	printf("%s done\n", host);
	return 0;
}
