/* MPI_Alltoallw with a strided send type against the same bytes contiguous.
 * usage: alltoallw [doubles per block=64] [rows=32768] [columns=50] [alone]
 * With "alone" it sends only the strided type, as a real program would. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
	int blk = argc > 1 ? atoi(argv[1]) : 64, rows = argc > 2 ? atoi(argv[2]) : 32768;
	int cols = argc > 3 ? atoi(argv[3]) : 50, rank, size;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	int blocks = rows / blk / size, each = blocks * blk * cols; /* doubles per peer */
	size_t total = (size_t)rows * cols;
	double *out = malloc(total * sizeof *out), *in = malloc(total * sizeof *in), best[2] = {1e9, 1e9};
	for (size_t i = 0; i < total; i++) out[i] = in[i] = i;

	MPI_Datatype column, resized, type[2]; /* 0 contiguous, 1 strided */
	MPI_Type_contiguous(each, MPI_DOUBLE, &type[0]);
	MPI_Type_vector(blocks, blk, blk * size, MPI_DOUBLE, &column);
	MPI_Type_create_resized(column, 0, rows * sizeof(double), &resized);
	MPI_Type_contiguous(cols, resized, &type[1]);
	MPI_Type_commit(&type[0]);
	MPI_Type_commit(&type[1]);

	int one[size], sdisp[size], rdisp[size];
	MPI_Datatype stype[size], rtype[size];
	for (int i = 0; i < 40; i++) { /* alternate, and keep the best: the cores may be shared */
		int strided = argc > 4 || i % 2;
		for (int p = 0; p < size; p++) {
			one[p] = 1;
			rdisp[p] = p * each * sizeof(double);
			sdisp[p] = strided ? p * blk * (int)sizeof(double) : rdisp[p];
			stype[p] = type[strided];
			rtype[p] = type[0];
		}
		MPI_Barrier(MPI_COMM_WORLD);
		double t = MPI_Wtime();
		MPI_Alltoallw(out, one, sdisp, stype, in, one, rdisp, rtype, MPI_COMM_WORLD);
		t = MPI_Wtime() - t;
		MPI_Allreduce(MPI_IN_PLACE, &t, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
		if (t < best[strided]) best[strided] = t;
	}
	if (rank == 0 && argc > 4)
		printf("block=%d strided %.2f ms\n", blk, best[1] * 1e3);
	else if (rank == 0)
		printf("block=%d contiguous %.2f ms strided %.2f ms ratio %.2f\n", blk, best[0] * 1e3, best[1] * 1e3,
		       best[1] / best[0]);
	MPI_Type_free(&type[0]);
	MPI_Type_free(&type[1]);
	MPI_Type_free(&resized);
	MPI_Type_free(&column);
	MPI_Finalize();
	return 0;
}
