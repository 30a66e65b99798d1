/* Goes through an array for 4 s, and longer where MPI was slow to start. With an argument, that is
 * made the CPU quota of its cgroup. With none, each part is sent to swap after its use: a memory
 * limit would do the same, but take minutes under emulation. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

enum { PART = 1 << 20, PARTS = 16 };

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    double began = now();
    MPI_Init(&argc, &argv);
    if (argc > 1) {
        FILE *quota = fopen(getenv("CPU_MAX"), "w");
        if (!quota || fputs(argv[1], quota) < 0 || fclose(quota)) MPI_Abort(MPI_COMM_WORLD, 2);
    }
    char *array = mmap(NULL, PARTS * PART, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(array, PARTS * PART, MADV_NOHUGEPAGE);
    double started = now(), seconds = 4 + (argc > 1 ? 1 : 3) * (started - began);
    for (size_t step = 0; step < 4 * PARTS || now() - started < seconds; step++) {
        char *part = array + step % PARTS * PART;
        for (size_t i = 0; i < PART; i += 4096) ((volatile char *)part)[i]++;
        if (argc == 1 && madvise(part, PART, MADV_PAGEOUT)) MPI_Abort(MPI_COMM_WORLD, 3);
        if (step % PARTS == 0 && step < 4 * PARTS) MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
