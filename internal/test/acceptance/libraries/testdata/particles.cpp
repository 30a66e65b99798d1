// The argument names a fault of the last rank; without one the program is healthy.
#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include <cstdio>
#include <stdexcept>
#include <string>

namespace sim {

std::string fault;

struct Timer {
	~Timer() {
		MPI_Barrier(MPI_COMM_WORLD); // throw, return
	}
};

template <typename T> T total(T mine) {
	T sum;
	MPI_Allreduce(&mine, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); // extra
	return sum;
}

void step(double energy) {
	Timer timer;
	if (fault == "throw") throw std::runtime_error("a particle left the box");
	if (fault == "return") return;
	for (volatile bool lost = fault == "loop"; lost;) continue; // loop
	std::printf("%g\n", total(energy));
}

} // namespace sim

int main(int argc, char **argv) {
	int rank, size;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (argc > 1 && rank == size - 1) sim::fault = argv[1];
	try {
		sim::step(rank);
	} catch (const std::exception &e) {
		std::puts(e.what());
	}
	if (sim::fault == "extra") std::printf("%g\n", sim::total(1.0));
	MPI_Bcast(&size, 1, MPI_INT, 0, MPI_COMM_WORLD);
	MPI_Finalize();
}
