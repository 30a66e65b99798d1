/* A library between a program and MPI, for lines.py and layers_main.F90. */
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>

static volatile int returns; /* counted so that no call is a jump */
static int last_tag;

__attribute__((noinline)) void send_to_nobody(int tag) {
	MPI_Send(NULL, 0, MPI_BYTE, MPI_PROC_NULL, tag, MPI_COMM_WORLD);
	returns++;
}

static void *run_thread(void *tag) {
	send_to_nobody((intptr_t)tag);
	return NULL;
}

void send_from_own_thread(int tag) {
	pthread_t thread;
	pthread_create(&thread, NULL, run_thread, (void *)(intptr_t)tag);
	pthread_join(thread, NULL);
}

static void finalize(void) {
	send_to_nobody(last_tag);
	MPI_Finalize();
}

void finalize_at_exit(int (*at_exit)(void (*)(void)), int tag) {
	last_tag = tag;
	at_exit(finalize);
}

static __attribute__((noinline)) void duplicate(void) {
	MPI_Comm copy;
	MPI_Comm_dup(MPI_COMM_WORLD, &copy);
	MPI_Barrier(copy);
}

/* The array gives it a frame pointer, and frames of several pages. */
__attribute__((noinline)) void set_up(int depth) {
	volatile char scratch[depth % 3 * 5000 + 1];
	scratch[0] = 1;
	if (depth)
		set_up(depth - 1);
	else
		duplicate();
	returns += scratch[0];
}
