/* On 2 ranks, a second thread exchanges a message while the first waits for it. That needs the level
 * "serialized", and breaks "funneled". With a second argument it asks only what any thread may. */
#include <mpi.h>
#include <pthread.h>
#include <string.h>

static int rank;

static void *work(void *only_asks) {
	int answer;
	MPI_Is_thread_main(&answer);
	MPI_Query_thread(&answer);
	MPI_Initialized(&answer);
	if (!only_asks) MPI_Sendrecv_replace(&answer, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	return NULL;
}

int main(int argc, char **argv) {
	int level = strcmp(argv[1], "funneled") ? MPI_THREAD_SERIALIZED : MPI_THREAD_FUNNELED;
	pthread_t worker;
	MPI_Init_thread(&argc, &argv, level, &level);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (pthread_create(&worker, NULL, work, argv[2]) || pthread_join(worker, NULL)) return 1;
	return MPI_Finalize();
}
