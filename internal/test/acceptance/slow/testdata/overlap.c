/* Ranks begin a transfer, work, and wait for it.
 * usage: overlap exchange|one-way|allreduce work|test|wait-first MEBIBYTES MILLISECONDS STEPS */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void work(int milliseconds, int testing, MPI_Request *requests) {
    int done = 0;
    for (double until = MPI_Wtime() + milliseconds / 1e3; MPI_Wtime() < until;) {
        usleep(200);
        if (testing && !done) MPI_Testall(2, requests, &done, (MPI_Status[2]){0});
    }
}

int main(int argc, char **argv) {
    int me;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    if (argc != 6) MPI_Abort(MPI_COMM_WORLD, 2);
    int bytes = atoi(argv[3]) << 20, milliseconds = atoi(argv[4]), steps = atoi(argv[5]);
    int both = !strcmp(argv[1], "exchange"), wait_first = !strcmp(argv[2], "wait-first");
    char *out = calloc(bytes, 1), *in = calloc(bytes, 1);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (int step = 0; step < steps; step++) {
        MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        if (!strcmp(argv[1], "allreduce")) {
            MPI_Iallreduce(out, in, bytes / 4, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &requests[0]);
        } else {
            if (both || me == 1) MPI_Irecv(in, bytes, MPI_CHAR, 1 - me, 0, MPI_COMM_WORLD, &requests[0]);
            if (both || me == 0) MPI_Isend(out, bytes, MPI_CHAR, 1 - me, 0, MPI_COMM_WORLD, &requests[1]);
        }
        if (!wait_first) work(milliseconds, !strcmp(argv[2], "test"), requests);
        MPI_Waitall(2, requests, (MPI_Status[2]){0});
        if (wait_first) work(milliseconds, 0, requests);
    }
    if (me == 0) printf("%.3f\n", MPI_Wtime() - start);
    free(out);
    free(in);
    MPI_Finalize();
    return 0;
}
