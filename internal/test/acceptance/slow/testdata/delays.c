/* Two ranks wait for a third that sleeps, in the way that the argument names: at a "collective",
 * for a late "receiver", or in a "chain" of late senders. Rank 0 prints how long they waited in all,
 * from the times at which the ranks really arrived, so that the figure holds on a busy machine. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { STEPS = 3, RANKS = 3, SLEEPER = 1, DELAY_US = 400000 };

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_REALTIME, &t);
    return t.tv_sec + 1e-9 * t.tv_nsec;
}

static void late_receiver(int me) {
    int v[2] = {0};
    MPI_Request requests[2];
    if (me != SLEEPER) {
        MPI_Ssend(v, 1, MPI_INT, SLEEPER, 0, MPI_COMM_WORLD);
        return;
    }
    for (int i = 0; i < 2; i++) MPI_Irecv(&v[i], 1, MPI_INT, 2 * i, 0, MPI_COMM_WORLD, &requests[i]);
    for (int i = 0; i < 2; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
}

static void chain(int me) {
    int v = 0;
    if (me != SLEEPER) MPI_Recv(&v, 1, MPI_INT, (me + RANKS - 1) % RANKS, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (me != 0) MPI_Send(&v, 1, MPI_INT, (me + 1) % RANKS, 0, MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    int me, v = 0;
    double arrived[STEPS], all[RANKS][STEPS], waited = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    for (int step = 0; step < STEPS; step++) {
        if (me == SLEEPER) usleep(DELAY_US);
        arrived[step] = now();
        if (!strcmp(argv[1], "receiver")) late_receiver(me);
        else if (!strcmp(argv[1], "chain")) chain(me);
        else MPI_Allreduce(MPI_IN_PLACE, &v, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    MPI_Gather(arrived, STEPS, MPI_DOUBLE, all, STEPS, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    if (me == 0) {
        for (int rank = 0; rank < RANKS; rank++)
            for (int step = 0; step < STEPS; step++) waited += all[SLEEPER][step] - all[rank][step];
        printf("%f\n", waited);
    }
    MPI_Finalize();
    return 0;
}
