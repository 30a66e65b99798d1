/* Faults of order among threads, messages and collectives. The first argument names one, and a second
 * one asks for its lawful twin. */
#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, in[16], out[16];
static bool lawful;

static void in_thread(void *(*work)(void *)) {
	pthread_t thread;
	pthread_create(&thread, NULL, work, NULL);
	pthread_join(thread, NULL);
}

static void *meet(void *unused) {
	MPI_Barrier(WORLD);
	return unused;
}

static void *finalize(void *unused) {
	MPI_Finalize();
	return unused;
}

static void *receive_late(void *unused) {
	MPI_Recv(in, 1, MPI_INT, 1, 1, WORLD, MPI_STATUS_IGNORE);
	return unused;
}

/* Rank 1 never answers, or in the twin only late, so both threads of rank 0 receive at once. */
static void at_once(void) {
	if (rank == 0) {
		pthread_t thread;
		pthread_create(&thread, NULL, receive_late, NULL);
		MPI_Recv(in + 1, 1, MPI_INT, 1, 2, WORLD, MPI_STATUS_IGNORE);
		pthread_join(thread, NULL);
	} else if (lawful) {
		usleep(100000);
		MPI_Send(out, 1, MPI_INT, 0, 1, WORLD);
		MPI_Send(out, 1, MPI_INT, 0, 2, WORLD);
	}
}

static void *exchange(void *tag) {
	for (int i = 0; i < 20000; i++) {
		int word = 0;
		MPI_Request requests[2];
		MPI_Irecv(&word, 1, MPI_INT, MPI_PROC_NULL, *(int *)tag, WORLD, requests);
		MPI_Isend(out, 1, MPI_INT, MPI_PROC_NULL, *(int *)tag, WORLD, requests + 1);
		MPI_Wait(requests, MPI_STATUS_IGNORE);
		MPI_Wait(requests + 1, MPI_STATUS_IGNORE);
	}
	return NULL;
}

/* Open MPI shares nothing between transfers with MPI_PROC_NULL, so only a tool's tables are at risk. */
static void storm(void) {
	int tags[] = {0, 1, 2};
	pthread_t threads[2];
	for (int i = 0; i < 2; i++) pthread_create(threads + i, NULL, exchange, tags + i);
	exchange(tags + 2);
	for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
}

static void race(void) {
	if (rank == 0) {
		MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
		if (lawful) MPI_Barrier(WORLD);
		MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
	} else if (rank == 1) {
		MPI_Send(out, 1, MPI_INT, 0, 0, WORLD);
		if (lawful) MPI_Barrier(WORLD);
	} else {
		if (lawful) MPI_Barrier(WORLD);
		MPI_Send(out, 1, MPI_INT, 0, 0, WORLD);
	}
}

static void lone_bcast(void) {
	if (rank == 0 || lawful) MPI_Bcast(in, 1, MPI_INT, 0, WORLD);
}

static void lone_ireduce(void) {
	MPI_Request request;
	if (rank == 0 && !lawful) return;
	MPI_Ireduce(out, in, 1, MPI_INT, MPI_SUM, 0, WORLD, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void other_op(void) { MPI_Reduce(out, in, 1, MPI_INT, rank || lawful ? MPI_SUM : MPI_MAX, 0, WORLD); }

static void greedy_gather(void) { MPI_Gather(out, 1, MPI_INT, in, lawful ? 1 : 2, MPI_INT, 0, WORLD); }

static void greedy_scatter(void) { MPI_Scatter(out, 1, MPI_INT, in, lawful ? 1 : 2, MPI_INT, 0, WORLD); }

static void greedy_gatherv(void) {
	int counts[] = {2, 2, 2}, places[] = {0, 2, 4};
	MPI_Gatherv(out, rank == 2 && !lawful ? 1 : 2, MPI_INT, in, counts, places, MPI_INT, 0, WORLD);
}

static void nap(void) {
	int arrived = 0;
	if (rank == 1 && lawful) MPI_Send(out, 1, MPI_INT, 0, 0, WORLD);
	while (rank == 0 && !arrived) {
		MPI_Iprobe(1, 0, WORLD, &arrived, MPI_STATUS_IGNORE);
		usleep(10000);
	}
	if (arrived) MPI_Recv(in, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
	MPI_Barrier(WORLD);
}

int main(int argc, char **argv) {
	static const struct {
		const char *name;
		void (*run)(void);
	} faults[] = {
		{"at-once", at_once}, {"race", race}, {"bcast", lone_bcast}, {"ireduce", lone_ireduce}, {"op", other_op},
		{"gather", greedy_gather}, {"scatter", greedy_scatter}, {"gatherv", greedy_gatherv}, {"nap", nap}, {"storm", storm},
	};
	if (argc < 2) return 2;
	const char *name = argv[1];
	int level = MPI_THREAD_FUNNELED;
	lawful = argc > 2;
	if (!strcmp(name, "finalize") || (lawful && !strcmp(name, "worker"))) level = MPI_THREAD_SERIALIZED;
	if (!strcmp(name, "at-once")) level = lawful ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED;
	MPI_Init_thread(&argc, &argv, level, &level);
	MPI_Comm_rank(WORLD, &rank);
	for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
		if (!strcmp(name, faults[i].name)) faults[i].run();
	if (!strcmp(name, "worker")) in_thread(meet);
	if (!strcmp(name, "finalize") && !lawful)
		in_thread(finalize);
	else
		MPI_Finalize();
	return 0;
}
