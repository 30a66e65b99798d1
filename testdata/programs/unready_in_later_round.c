/* Three rounds mark four partitions by a range and a list. In the last, the list leaves out
 * partition 2, unless there is an argument. 2 ranks, MPI 4. */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, data[400] = {0};
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        MPI_Psend_init(data, 4, 100, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(data, 4, 100, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    for (int round = 0; round < 3; round++) {
        int rest[] = {3, 2};
        MPI_Start(&request);
        if (rank == 0) {
            MPI_Pready_range(0, 1, request);
            MPI_Pready_list(round == 2 && argc == 1 ? 1 : 2, rest, request);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
    return MPI_Finalize();
}
