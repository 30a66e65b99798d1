/* The last rank waits for a file that never comes, so the others never finish their broadcast. */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

enum { MESH_BYTES = 150 << 20 };

__attribute__((noinline)) static void await_restart_file(void) {
	while (access("restart.dat", R_OK) != 0)
		sleep(1);
}

__attribute__((noinline)) static void load_mesh(void) {
	char *mesh = calloc(MESH_BYTES, 1);
	MPI_Bcast(mesh, MESH_BYTES, MPI_BYTE, 0, MPI_COMM_WORLD);
	free(mesh);
}

int main(int argc, char **argv) {
	int rank, size;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (rank == size - 1)
		await_restart_file();
	load_mesh();
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Finalize();
	return 0;
}
