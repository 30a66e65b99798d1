/* A profiler in the usual style, to preload beside mpitrace. */
#include <mpi.h>
#include <stdio.h>

static int sends;

int MPI_Send(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) {
	sends++;
	return PMPI_Send(data, count, type, peer, tag, comm);
}

int MPI_Finalize(void) {
	PMPI_Allreduce(MPI_IN_PLACE, &sends, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	printf("the other tool saw %d sends\n", sends);
	return PMPI_Finalize();
}
