/* Ring bandwidth, counted as IMB Sendrecv does (sent + received).
 * usage: sendrecv [KiB=4096] [iterations=5] [oneway]
 * With "oneway" only rank 0 sends a payload, which gives steadier figures on a shaped link. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
	int rank, size, n = (argc > 1 ? atoi(argv[1]) : 4096) << 10, iters = argc > 2 ? atoi(argv[2]) : 5;
	char *out = calloc(n, 1), *in = malloc(n);
	int oneway = argc > 3;
	double t = 0;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	for (int i = -1; i < iters; i++) { /* round -1 opens the connections */
		if (i == 0) {
			MPI_Barrier(MPI_COMM_WORLD);
			t = MPI_Wtime();
		}
		MPI_Sendrecv(out, oneway && rank ? 0 : n, MPI_BYTE, (rank + 1) % size, 0, in, n, MPI_BYTE, (rank + size - 1) % size, 0,
			     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 0) printf("%.1f MB/s\n", (oneway ? 1.0 : 2.0) * n * iters / (MPI_Wtime() - t) / 1e6);
	MPI_Finalize();
	return 0;
}
