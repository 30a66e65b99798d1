/* Two ranks make calls that never repeat, once a file named "go" exists.
 * usage: varied tags|sizes|threads|sums|leaks|abandons STEPS [hang]
 * With "hang", both then wait for a message that nobody sends. Otherwise they make a
 * communicator, as a sign that they are through, and end once a file named "stop" exists. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST = 509, THREADS = 2 };
static int peer, steps;
static char out[MOST];

static void *tags(void *comm) {
	char in;
	for (int step = 0; step < steps; step++)
		MPI_Sendrecv(out, 1, MPI_CHAR, peer, step, &in, 1, MPI_CHAR, peer, step, *(MPI_Comm *)comm, MPI_STATUS_IGNORE);
	return NULL;
}

static void sizes(void) {
	char in[MOST];
	for (int step = 0; step < steps; step++) {
		MPI_Request requests[2];
		MPI_Irecv(in, MOST, MPI_CHAR, MPI_ANY_SOURCE, step, MPI_COMM_WORLD, &requests[0]);
		MPI_Isend(out, step % MOST, MPI_CHAR, peer, step, MPI_COMM_WORLD, &requests[1]);
		MPI_Status statuses[2];
		MPI_Waitall(2, requests, statuses);
	}
}

static void threads(void) {
	pthread_t ids[THREADS];
	MPI_Comm comms[THREADS];
	for (int i = 0; i < THREADS; i++) MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
	for (int i = 0; i < THREADS; i++) pthread_create(&ids[i], NULL, tags, &comms[i]);
	for (int i = 0; i < THREADS; i++) pthread_join(ids[i], NULL);
}

/* On MPI_COMM_SELF a count costs nothing, however large. */
static void sums(void) {
	char *data = calloc(steps, 1);
	for (int step = 0; step < steps; step++) {
		MPI_Bcast(data, step, MPI_CHAR, 0, MPI_COMM_SELF);
		if (step % 100 == 0) MPI_Bcast(data, step / 100, MPI_CHAR, 0, MPI_COMM_WORLD);
	}
	free(data);
}

static void leaks(void) {
	char in;
	for (int step = 0; step < steps; step++) {
		MPI_Request request;
		MPI_Isend(out, 1, MPI_CHAR, peer, 0, MPI_COMM_WORLD, &request);
		MPI_Recv(&in, 1, MPI_CHAR, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
}

static void abandons(void) {
	for (int step = 0; step < steps; step++) {
		MPI_Request request;
		MPI_Isend(out, 1, MPI_CHAR, peer, 0, MPI_COMM_WORLD, &request);
		MPI_Cancel(&request);
		MPI_Request_free(&request);
	}
	MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
	const char *mode = argv[1];
	int rank, level;
	MPI_Init_thread(&argc, &argv, strcmp(mode, "threads") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &level);
	MPI_Comm world = MPI_COMM_WORLD;
	MPI_Comm_rank(world, &rank);
	peer = 1 - rank;
	steps = atoi(argv[2]);
	MPI_Barrier(world);
	if (!rank) puts("ready"), fflush(stdout);
	while (access("go", F_OK)) usleep(10000);

	if (!strcmp(mode, "tags")) tags(&world);
	if (!strcmp(mode, "sizes")) sizes();
	if (!strcmp(mode, "threads")) threads();
	if (!strcmp(mode, "sums")) sums();
	if (!strcmp(mode, "leaks")) leaks();
	if (!strcmp(mode, "abandons")) abandons();
	printf("rank %d is through\n", rank), fflush(stdout);
	if (argc > 3) MPI_Recv(out, 1, MPI_CHAR, peer, steps, world, MPI_STATUS_IGNORE);
	MPI_Comm last;
	MPI_Comm_dup(world, &last);
	while (access("stop", F_OK)) usleep(10000);
	MPI_Finalize();
	return 0;
}
