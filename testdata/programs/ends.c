/* Rank 1 of 2 ends in the way that the argument names, while rank 0 waits for it. */
#include "common.h"
#include <signal.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
	CHECK(argc == 2);
	begin(2);
	MPI_Barrier(WORLD);
	if (me == 1) {
		if (!strcmp(argv[1], "abort")) MPI_Abort(WORLD, 17);
		if (!strcmp(argv[1], "exit")) exit(3);
		if (!strcmp(argv[1], "_exit")) _exit(4);
		if (!strcmp(argv[1], "segfault")) raise(SIGSEGV);
		if (!strcmp(argv[1], "kill")) raise(SIGKILL);
	}
	MPI_Barrier(WORLD);
	MPI_Finalize();
	return me == 1 ? 5 : 0;
}
