/* 3 ranks start two non-blocking collectives and wait for both.
 * Cause: rank 2 starts the broadcast first and the others the reduction
 * first. They are matched by order of starting, so they do not pair up. */
#include <mpi.h>
int main(int argc, char **argv) {
    int me, flag = 0, one = 1, sum;
    MPI_Request rq[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    for (int i = 0; i < 2; i++) {
        if (i == (me == 2))
            MPI_Iallreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &rq[i]);
        else
            MPI_Ibcast(&flag, 1, MPI_INT, 0, MPI_COMM_WORLD, &rq[i]);
    }
    MPI_Waitall(2, rq, (MPI_Status[2]){0});
    MPI_Finalize();
    return 0;
}
