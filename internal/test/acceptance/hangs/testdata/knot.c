/* Deadlocks. Given a file's name, it makes progress instead, until that file exists. */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
	int done = 0;
	MPI_Init(&argc, &argv);
	if (argc < 2)
		MPI_Recv(&done, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	while (!done) {
		usleep(20000);
		done = !access(argv[1], F_OK);
		MPI_Bcast(&done, 1, MPI_INT, 0, MPI_COMM_WORLD);
	}
	return MPI_Finalize();
}
