// throw WAY RANK STEP: as die.c, with an exception that nothing catches.
#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include <string>
#include <vector>

int main(int argc, char **argv) {
	int rank, sum;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	const int victim = std::stoi(argv[2]), fatal = std::stoi(argv[3]);
	std::vector<int> cells(4);
	for (int step = 0; step < fatal + 3; step++) {
		MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
		cells.at(rank == victim && step == fatal ? cells.size() : 0) = sum;
	}
	MPI_Finalize();
}
