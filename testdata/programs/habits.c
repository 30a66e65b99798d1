/* Lawful habits that a recorder can trip over, on 1 rank. */
#include "common.h"
#include <pthread.h>
#include <setjmp.h>
#include <string.h>
#include <unistd.h>

static jmp_buf recovery;
static void on_error(MPI_Comm *comm, int *code, ...) { (void)comm, (void)code, longjmp(recovery, 1); }

__attribute__((noinline)) static void go_on_deeper(void) {
	volatile char room[256] = {0};
	for (int i = room[0]; i < 10; i++) MPI_Barrier(WORLD); // want 0: calls=10
}

static void jump_out_of_a_call(void) {
	MPI_Errhandler handler;
	MPI_Comm_create_errhandler(on_error, &handler);
	MPI_Comm_set_errhandler(WORLD, handler);
	if (!setjmp(recovery)) MPI_Send(&me, 1, MPI_INT, 99, 0, WORLD);
	go_on_deeper();
}

/* Each round gets the same handle, and the calls differ by a few bytes of address alone. */
static void reuse_a_handle(void) {
	for (int i = 0; i < 100; i++) {
		MPI_Comm copy;
		MPI_Comm_dup(WORLD, &copy);
		MPI_Barrier(copy); // want 0: calls=100 comms=100
		MPI_Barrier(copy); // want 0: calls=100 comms=100
		MPI_Barrier(copy); // want 0: calls=100 comms=100
		MPI_Comm_free(&copy);
	}
}

int main(void) {
	char target[64] = "";
	setenv("FI_SET_BY_THE_PROGRAM", "1", 1);
	close(STDIN_FILENO);
	begin(1);
	CHECK(readlink("/proc/self/fd/0", target, sizeof target - 1) < 0 || !strstr(target, "mpitrace"));
	jump_out_of_a_call();
	reuse_a_handle();
	MPI_Finalize();
	printf("the last thread flushes this\n");
	pthread_exit(NULL);
}
