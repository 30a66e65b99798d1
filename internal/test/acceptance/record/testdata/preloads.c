/* A rank that prints its LD_PRELOAD, and $NOTE. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
	const char *preload = getenv("LD_PRELOAD"), *note = getenv("NOTE");
	MPI_Init(&argc, &argv);
	printf("preload=%s note=%s\n", preload ? preload : "", note ? note : "");
	MPI_Finalize();
	return 0;
}
