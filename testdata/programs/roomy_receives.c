/* Once a file named "stop" appears, each of 2 ranks sends the other 100 messages of 8 bytes by a
 * persistent request, and 100 by MPI_Send. The receives have room for far more. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    static char out[8], in[4096];
    int rank, one = 1, ranks;
    MPI_Request send, receive;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Send_init(out, sizeof out, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD, &send);
    if (rank == 0) puts("running");
    fflush(stdout);
    while (access("stop", F_OK)) usleep(10000);
    for (int i = 0; i < 100; i++) {
        MPI_Irecv(in, sizeof in, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD, &receive);
        MPI_Start(&send);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        MPI_Wait(&receive, MPI_STATUS_IGNORE);
        MPI_Send(out, sizeof out, MPI_CHAR, 1 - rank, 1, MPI_COMM_WORLD);
        MPI_Recv(in, sizeof in, MPI_CHAR, 1 - rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&send);
    return MPI_Finalize();
}
