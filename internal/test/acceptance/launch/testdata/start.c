// With no argument, a healthy job. With "sleep" the last rank never comes to MPI_Init, and with a
// number it exits with that status once there is a file named "leave".
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int told(const char *open_mpi, const char *hydra) {
	const char *value = getenv(open_mpi) ? getenv(open_mpi) : getenv(hydra);
	return value ? atoi(value) : 0;
}

int main(int argc, char **argv) {
	if (argc > 1 && told("OMPI_COMM_WORLD_RANK", "PMI_RANK") == told("OMPI_COMM_WORLD_SIZE", "PMI_SIZE") - 1) {
		while (strcmp(argv[1], "sleep") == 0 || access("leave", F_OK) != 0)
			usleep(100000);
		return atoi(argv[1]);
	}
	MPI_Init(&argc, &argv);
	MPI_Finalize();
	return 0;
}
