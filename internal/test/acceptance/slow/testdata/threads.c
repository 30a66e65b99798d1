/* Each step is a sum over the rank's OpenMP threads. It goes on for the seconds of its argument, and
 * for at least four times as long as MPI took to start, beside a thread that mostly sleeps. */
#include <mpi.h>
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void *doze(void *unused) {
    for (;;) usleep(100000);
    return unused;
}

int main(int argc, char **argv) {
    int level, more = 1;
    pthread_t helper;
    double began = omp_get_wtime();
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    double started = omp_get_wtime();
    pthread_create(&helper, NULL, doze, NULL);
    while (more) {
        double sum = 0;
#pragma omp parallel for reduction(+ : sum)
        for (long i = 0; i < 100000000; i++) sum += 1.0 / (1.0 + i);
        double worked = omp_get_wtime() - started;
        more = sum > 0 && (worked < atof(argv[1]) || worked < 4 * (started - began));
        MPI_Allreduce(MPI_IN_PLACE, &more, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
