// Calls MPI from a method, an inlined function and a template. Built with -DLIBRARY, it is a shared
// library with one more call.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

int in_library();

#ifdef LIBRARY
int in_library() { return MPI_Barrier(MPI_COMM_WORLD) != MPI_SUCCESS; } // in_library
#else
namespace mesh {
struct Grid {
	int cells = 1;
	__attribute__((noinline)) int share() { return MPI_Bcast(&cells, 1, MPI_INT, 0, MPI_COMM_WORLD) != MPI_SUCCESS; } // mesh::Grid::share
};

template <class T> __attribute__((always_inline)) inline void total(T *value) {
	MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); // mesh::total
}
} // namespace mesh

int main(int argc, char **argv) {
	mesh::Grid grid;
	MPI_Init(&argc, &argv); // main
	int failed = grid.share() + in_library();
	mesh::total(&failed);
	MPI_Finalize(); // main
	return failed;
}
#endif
