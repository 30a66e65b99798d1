/* Rank 0 waits in a barrier while each other rank is held up outside MPI in a way of its own.
 * usage: absent SECONDS
 * A rank that notices any disturbance exits with 1. */
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))

static unsigned seconds;

static double now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return (double)t.tv_sec + (double)t.tv_nsec / 1e9;
}

FRAME static int solve(void) {
	for (double end = now() + seconds; now() < end;)
		for (volatile int i = 0; i < 100000; i++) continue;
	return 0;
}

FRAME static int rest(void) { return sleep(seconds) != 0; }

FRAME static int await_events(void) {
	struct epoll_event event;
	return epoll_wait(epoll_create1(0), &event, 1, 1000 * (int)seconds) != 0;
}

FRAME static void *worker(void *unused) { return rest() ? (void *)1 : unused; }

FRAME static int await_worker(void) {
	pthread_t thread;
	void *result;
	return pthread_create(&thread, NULL, worker, NULL) || pthread_join(thread, &result) || result;
}

int main(int argc, char **argv) {
	int (*const delays[])(void) = {solve, rest, await_events, await_worker};
	int rank, disturbed = 0;
	seconds = (unsigned)atoi(argv[1]);
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	double start = now();
	if (rank > 0) disturbed = delays[(rank - 1) % 4]() || now() - start < seconds;
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Finalize();
	return disturbed;
}
