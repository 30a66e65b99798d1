/* Two ranks swap a number. Both send first, which works only because the library buffers it.
 * With any argument they take turns, which is safe. */
#include <mpi.h>

int main(int argc, char **argv) {
    int me, theirs;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    int receives_first = argc > 1 && me == 1;
    for (int step = 0; step < 100; step++) {
        if (receives_first) MPI_Recv(&theirs, 1, MPI_INT, 1 - me, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&me, 1, MPI_INT, 1 - me, 0, MPI_COMM_WORLD);
        if (!receives_first) MPI_Recv(&theirs, 1, MPI_INT, 1 - me, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    return 0;
}
