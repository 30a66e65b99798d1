// amdahl SERIAL PARALLEL: milliseconds of work for rank 0 alone, and to be divided among the ranks.
// The work is sleep, so that it takes as long on a busy machine.
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, size, value = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc != 3) MPI_Abort(MPI_COMM_WORLD, 2);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) usleep(1000 * atoi(argv[1]));
    MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    usleep(1000 * atoi(argv[2]) / size);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
