/* Rank 1 sends to rank 0, ahead of its receives.
 * usage: flood reversed|in-order MESSAGES */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    int me, value = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    if (argc != 3) MPI_Abort(MPI_COMM_WORLD, 2);
    int reversed = !strcmp(argv[1], "reversed"), messages = atoi(argv[2]);
    MPI_Request *requests = calloc(messages, sizeof(MPI_Request));
    MPI_Status *statuses = calloc(messages, sizeof(MPI_Status));
    for (int i = 0; me == 1 && i < messages; i++) MPI_Isend(&value, 1, MPI_INT, 0, i, MPI_COMM_WORLD, &requests[i]);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; me == 0 && i < messages; i++)
        MPI_Recv(&value, 1, MPI_INT, 1, reversed ? messages - 1 - i : i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (me == 1) MPI_Waitall(messages, requests, statuses);
    free(requests);
    free(statuses);
    MPI_Finalize();
    return 0;
}
