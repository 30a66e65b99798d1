/* Small broadcasts pass, a large one does not.  usage: bcast [MiB=150] */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
	int rank, n = (argc > 1 ? atoi(argv[1]) : 150) << 20;
	char *buf = calloc(n + 64, 1);
	setvbuf(stdout, NULL, _IOLBF, 0);
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (int i = 0; i < 5; i++) {
		MPI_Bcast(buf, 64, MPI_BYTE, 0, MPI_COMM_WORLD);
		MPI_Barrier(MPI_COMM_WORLD);
	}
	printf("[%d] small ok, calling MPI_Bcast\n", rank);
	double t = MPI_Wtime();
	MPI_Bcast(buf, n, MPI_BYTE, 0, MPI_COMM_WORLD);
	printf("[%d] MPI_Bcast returned after %.2f s\n", rank, MPI_Wtime() - t);
	MPI_Finalize();
	return 0;
}
