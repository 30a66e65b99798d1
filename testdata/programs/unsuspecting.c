/* Tells whether starting MPI gave it a SIGCHLD, a child or a variable of mpitrace's. */
#define _GNU_SOURCE
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

static volatile sig_atomic_t signals;
static void count(int number) { signals += number == SIGCHLD; }

int main(int argc, char **argv) {
	signal(SIGCHLD, count);
	MPI_Init(&argc, &argv);
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Finalize();
	printf("%d SIGCHLD, %s child, %s new variable\n", signals, waitpid(-1, NULL, WNOHANG | __WALL) < 0 ? "no" : "a", getenv("MPITRACE_RECORDING") ? "a" : "no");
	return 0;
}
