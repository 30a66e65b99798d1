/* All ranks send to rank 0, ahead of its receives.
 * usage: flood reversed|by-tag|by-source|in-order MESSAGES STEPS */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int tag_of(const char *order, int i, int messages) {
    return strcmp(order, "by-tag") ? i : i >= messages / 2;
}

int main(int argc, char **argv) {
    int me, size, value = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc != 4) MPI_Abort(MPI_COMM_WORLD, 2);
    int messages = atoi(argv[2]), steps = atoi(argv[3]), by_source = !strcmp(argv[1], "by-source");
    int backwards = !by_source && strcmp(argv[1], "in-order");
    MPI_Request *requests = calloc(messages, sizeof(MPI_Request));
    MPI_Status *statuses = calloc(messages, sizeof(MPI_Status));
    double start = MPI_Wtime();
    for (int step = 0; step < steps; step++) {
        for (int i = 0; me > 0 && i < messages; i++)
            MPI_Isend(&value, 1, MPI_INT, 0, by_source ? 0 : tag_of(argv[1], i, messages), MPI_COMM_WORLD, &requests[i]);
        MPI_Barrier(MPI_COMM_WORLD);
        for (int from = size - 1; me == 0 && from > 0; from--) {
            for (int i = 0; i < messages; i++) {
                int tag = by_source ? 0 : tag_of(argv[1], backwards ? messages - 1 - i : i, messages);
                MPI_Recv(&value, 1, MPI_INT, from, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            }
        }
        if (me > 0) MPI_Waitall(messages, requests, statuses);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (me == 0) printf("%.3f\n", MPI_Wtime() - start);
    free(requests);
    free(statuses);
    MPI_Finalize();
    return 0;
}
