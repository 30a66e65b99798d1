/* Goes through an array of the MiB of its first argument, for 5 s and at least as long as it
 * took to start. A second argument is first made the CPU quota of its cgroup. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    double began = now();
    MPI_Init(&argc, &argv);
    if (argc > 2) {
        FILE *quota = fopen(getenv("CPU_MAX"), "w");
        if (!quota || fputs(argv[2], quota) < 0 || fclose(quota)) MPI_Abort(MPI_COMM_WORLD, 2);
    }
    size_t mib = atoi(argv[1]);
    volatile char *array = malloc(mib << 20);
    for (size_t i = 0; i < mib << 20; i += 4096) array[i] = 1;
    double filled = now();
    for (size_t step = 0; now() - filled < 5 || now() - filled < filled - began; step++) {
        for (size_t i = 0; i < 1 << 20; i += 512) array[(step % mib << 20) + i]++;
        if (step % 64 == 0) MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
