// A job for attach to find. It behaves as its first argument says until the file "stop" appears, and
// checks that no sleep was cut short. It hangs for ever in the modes that are faults of its own.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static char large[1 << 20];

static int going(void) { return access("stop", F_OK) != 0; }

static void await_file(void) {
    while (going())
        if (usleep(20000) != 0) abort(); // absent
}

static void exchange(int rank, int size, int bytes) {
    for (volatile int more = 1, round = 0; more; round++) {
        if (rank == 0) {
            more = large[0] = (char)going();
            MPI_Send(large, bytes, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
        }
        MPI_Recv(large, bytes, MPI_CHAR, (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        more = large[0];
        if (rank != 0) MPI_Send(large, bytes, MPI_CHAR, (rank + 1) % size, 0, MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv) {
    int rank, size, value = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const char *mode = argv[1];
    if (!strcmp(mode, "hidden")) prctl(PR_SET_DUMPABLE, 0);
    MPI_Sendrecv_replace(large, sizeof large, MPI_CHAR, (rank + 1) % size, 1, (rank + size - 1) % size, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) puts("ready"), fflush(stdout);

    if (!strcmp(mode, "ring")) exchange(rank, size, 1);
    if (!strcmp(mode, "bulk")) exchange(rank, size, sizeof large);
    if ((!strcmp(mode, "absent") || !strcmp(mode, "hidden")) && rank == 1) await_file();
    if (!strcmp(mode, "receives")) MPI_Recv(&value, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // receives
    if (!strcmp(mode, "mismatch") && rank == 1) MPI_Allreduce(&rank, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); // mismatch
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) puts("done");
    return MPI_Finalize();
}
