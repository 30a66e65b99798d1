/* Shows what the library's settings do, on two ranks.  usage: advised EAGER_BYTES [FILE]
 * It waits until the file appears.
 * It hangs unless a message of that size is sent without waiting for its receive.
 * Then it moves 16 MiB, and rank 0 prints its number of threads. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int main(int argc, char **argv) {
	enum { large = 4 << 20 };
	static char data[large];
	if (argc < 2) return 2;
	int rank, eager = atoi(argv[1]);
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	while (argc > 2 && access(argv[2], F_OK) != 0) usleep(10000);
	MPI_Barrier(MPI_COMM_WORLD);
	for (int i = 0; i < 6; i++) {
		int tag = rank == 1 && i < 2 ? 1 - i : i, size = tag == 0 ? eager : tag == 1 ? 1 : large;
		if (rank == 0) MPI_Send(data, size, MPI_CHAR, 1, tag, MPI_COMM_WORLD);
		else MPI_Recv(data, size, MPI_CHAR, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
	struct stat tasks;
	if (rank == 0 && stat("/proc/self/task", &tasks) == 0) printf("threads %d\n", (int)tasks.st_nlink - 2);
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Finalize();
	return 0;
}
