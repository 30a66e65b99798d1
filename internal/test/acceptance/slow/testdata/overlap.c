/* Two ranks begin an exchange, work, and wait for it.
 * usage: overlap work|test */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

enum { BYTES = 12 << 20, STEPS = 4 };
static char out[BYTES], in[BYTES];

int main(int argc, char **argv) {
    int me, testing = argc > 1 && !strcmp(argv[1], "test");
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    for (int step = 0; step < STEPS; step++) {
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Irecv(in, BYTES, MPI_CHAR, 1 - me, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(out, BYTES, MPI_CHAR, 1 - me, 0, MPI_COMM_WORLD, &requests[1]);
        int done = 0;
        for (double until = MPI_Wtime() + 0.3; MPI_Wtime() < until;) {
            if (testing && !done) MPI_Testall(2, requests, &done, statuses);
            usleep(200);
        }
        MPI_Waitall(2, requests, statuses);
    }
    MPI_Finalize();
    return 0;
}
