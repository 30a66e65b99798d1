/* Prints what the process has after MPI has started, and again while threads have called MPI. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { THREADS = 4 };
static pthread_barrier_t barrier;

static void print_status(const char *when) {
	char line[256];
	FILE *status = fopen("/proc/self/status", "r");
	while (fgets(line, sizeof line, status))
		if (!strncmp(line, "VmSize", 6) || !strncmp(line, "Threads", 7) || !strncmp(line, "SigCgt", 6)) printf("%s-%s", when, line);
	fclose(status);
}

static void *call_mpi(void *unused) {
	int in[1], out[1] = {0}, flag;
	MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
	MPI_Status statuses[2];
	MPI_Sendrecv(out, 1, MPI_INT, MPI_PROC_NULL, 0, in, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, statuses);
	MPI_Irecv(in, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, requests);
	MPI_Testall(2, requests, &flag, statuses);
	MPI_Waitall(2, requests, statuses);
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return unused;
}

int main(int argc, char **argv) {
	int provided;
	pthread_t threads[THREADS];
	MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
	MPI_Barrier(MPI_COMM_WORLD);
	print_status("started");
	pthread_barrier_init(&barrier, NULL, THREADS + 1);
	for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, call_mpi, NULL);
	pthread_barrier_wait(&barrier);
	print_status("threaded");
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
	return MPI_Finalize();
}
