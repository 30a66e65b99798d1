/* Each step computes, and then writes records in the way that the first argument names. "well" and
 * "mpi-well" write the same data as they should be written. The second argument is the records of a
 * step. Without it, a wasteful step goes on for half a second, and on a busy machine until it
 * has had some CPU time. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { steps = 6, size = 16, usual_records = 100000 };
static const char record[size];
static int me, ranks;
static long records;
static double until;
static clock_t until_cpu;

static void must(int ok) {
    if (!ok) MPI_Abort(MPI_COMM_WORLD, 1);
}

static int more(long done) { return records ? done < records : done % 16 || MPI_Wtime() < until || clock() < until_cpu; }

static void unbuffered(int flags, int sync) {
    int fd = open("records.dat", O_CREAT | O_WRONLY | O_TRUNC | flags, 0600);
    for (long i = 0; more(i); i++) must(write(fd, record, size) == size && !(sync && fsync(fd)));
    close(fd);
}

static void reopening(void) {
    for (long i = 0; more(i); i++) {
        int fd = open("records.dat", O_CREAT | O_WRONLY | O_APPEND, 0600);
        must(write(fd, record, size) == size);
        close(fd);
    }
}

static void interleaved(void) {
    int fd = open("records.dat", O_CREAT | O_WRONLY, 0600);
    for (long i = 0; more(i); i++) must(pwrite(fd, record, size, (i * ranks + me) * size) == size);
    close(fd);
}

static void buffered(void) {
    FILE *file = fopen("records.dat", "w");
    must(file != NULL);
    for (long i = 0; i < (records ? records : usual_records); i++) fwrite(record, size, 1, file);
    must(!fflush(file) && !fsync(fileno(file)) && !fclose(file));
}

static void independent(MPI_File file) {
    for (long i = 0; more(i); i++) MPI_File_write_at(file, (i * ranks + me) * size, record, size, MPI_BYTE, MPI_STATUS_IGNORE);
}

static void collective(MPI_File file) {
    int bytes = (int)(records ? records : usual_records) * size;
    char *all = calloc(1, (size_t)bytes);
    MPI_File_write_at_all(file, (MPI_Offset)me * bytes, all, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
    free(all);
}

int main(int argc, char **argv) {
    MPI_File file = MPI_FILE_NULL;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const char *way = argv[1];
    double start = MPI_Wtime();
    records = argc > 2 ? atol(argv[2]) : 0;
    if (!strncmp(way, "mpi-", 4)) MPI_File_open(MPI_COMM_WORLD, "records.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    for (int step = 0; step < steps; step++) {
        for (until = MPI_Wtime() + 0.05; MPI_Wtime() < until;) continue;
        until += 0.5;
        until_cpu = clock() + CLOCKS_PER_SEC / 8;
        if (!strcmp(way, "mpi-small")) independent(file);
        if (!strcmp(way, "mpi-well")) collective(file);
        if (!strcmp(way, "shared")) interleaved();
        if (me == 0 && !strcmp(way, "small")) unbuffered(0, 0);
        if (me == 0 && !strcmp(way, "fsync")) unbuffered(0, 1);
        if (me == 0 && !strcmp(way, "o_sync")) unbuffered(O_SYNC, 0);
        if (me == 0 && !strcmp(way, "opens")) reopening();
        if (me == 0 && !strcmp(way, "well")) buffered();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (file != MPI_FILE_NULL) MPI_File_close(&file);
    if (me == 0) printf("%.2f seconds\n", MPI_Wtime() - start);
    MPI_Finalize();
    return 0;
}
