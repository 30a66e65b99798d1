// die WAY RANK STEP: a loop of reductions, in which one rank dies in the given way and step.
#define _GNU_SOURCE
#include <assert.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *way;
static int *volatile nowhere;
static volatile int zero;

static int is(const char *name) { return strcmp(way, name) == 0; }

static int descend(int depth) {
	volatile char frame[1024];
	frame[0] = (char)depth;
	return zero ? 0 : descend(depth + 1) + frame[0];
}

static void grow(void) {
	enum { CHUNK = 8 << 20, CHUNKS = 128 }; // bounded, in case no limit is set
	for (int i = 0; i < CHUNKS; i++) {
		mmap(NULL, CHUNK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
		usleep(50000);
	}
}

static void die(int size) {
	int value = 0;
	if (is("null")) *nowhere = 1;
	if (is("stack-overflow")) zero = descend(0);
	if (is("bus")) *(volatile char *)mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0) = 1;
	if (is("divide")) zero = size / zero;
	if (is("illegal")) __builtin_trap();
	if (is("abort")) abort();
	if (is("assert")) assert(size < 0);
	if (is("exit")) exit(3);
	if (is("mpi-abort")) MPI_Abort(MPI_COMM_WORLD, 4);
	if (is("bad-rank")) MPI_Send(&value, 1, MPI_INT, size + 5, 0, MPI_COMM_WORLD);
	if (is("bad-count")) MPI_Send(&value, -1, MPI_INT, 0, 0, MPI_COMM_WORLD);
	if (is("sigkill")) kill(getpid(), SIGKILL);
	if (is("sigterm")) kill(getpid(), SIGTERM);
	if (is("memory")) grow();
}

int main(int argc, char **argv) {
	int rank, size, sum;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	way = argv[1];
	int victim = atoi(argv[2]), fatal = atoi(argv[3]);
	for (int step = 0; step < fatal + 3 || is("time-limit"); step++) {
		MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
		usleep(2000);
		if (step == 0 && rank == 0 && is("time-limit")) fputs("under way\n", stderr);
		if (rank == victim && step == fatal) die(size);
	}
	MPI_Finalize();
	return rank == victim && is("late-status") ? 5 : 0;
}
