/* Rank 1 makes the mistake that the first argument names, while rank 0 is outside MPI. With a second
 * argument the program handles the error itself, and finishes. 2 ranks. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static int make_mistake(const char *kind) {
	int data[8] = {0}, result = MPI_SUCCESS, found, *limit;
	MPI_Comm copy;
	MPI_File file;
	MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &limit, &found);
	printf("limit %d\n", *limit);
	fflush(stdout);
	if (!strcmp(kind, "tag")) result = MPI_Send(data, 1, MPI_INT, 0, (int)(*limit + 1U), MPI_COMM_WORLD); // tag
	if (!strcmp(kind, "buffer")) result = MPI_Send(NULL, 8, MPI_INT, 0, 0, MPI_COMM_WORLD); // buffer
	if (!strcmp(kind, "rank")) result = MPI_Send(data, 1, MPI_INT, 2, 0, MPI_COMM_WORLD); // rank
	if (!strcmp(kind, "truncated")) result = MPI_Recv(data, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // truncated
	if (!strcmp(kind, "unrecorded")) result = MPI_Comm_size(MPI_COMM_NULL, data); // unrecorded
	while (!strcmp(kind, "communicators") && !result) result = MPI_Comm_dup(MPI_COMM_SELF, &copy); // communicators
	if (!strcmp(kind, "files")) {
		MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, 256});
		while (!result) result = MPI_File_open(MPI_COMM_SELF, "field.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file); // files
	}
	return result;
}

int main(int argc, char **argv) {
	int rank, data[8] = {0}, handles = argc > 2;
	MPI_Errhandler handler;
	prctl(PR_SET_PDEATHSIG, SIGKILL); /* MVAPICH leaves the other ranks running */
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
	if (handler != MPI_ERRORS_ARE_FATAL) return 3;
	if (handles) MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	if (rank == 0 && !strcmp(argv[1], "truncated")) MPI_Send(data, 8, MPI_INT, 1, 0, MPI_COMM_WORLD);
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 1 && make_mistake(argv[1])) puts("handled");
	if (!handles) pause();
	return MPI_Finalize();
}
