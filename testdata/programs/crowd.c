/* Starts ranks on idle_mpi.c, which all go quiet at once: the last outside MPI, the others in a barrier.
 * usage: crowd RANKS */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))

/* Each rank holds this pipe open until it has started. */
static int starting[2];

FRAME static int stay_away(void) { return pause() != 0; }
FRAME static int meet(void) { return MPI_Barrier(MPI_COMM_WORLD) != 0; }

FRAME static int run(int last) {
	char byte;
	MPI_Init(NULL, NULL);
	close(starting[1]);
	if (read(starting[0], &byte, 1) != 0) return 1;
	return (last ? stay_away() : meet()) != 0;
}

static void set(const char *name, int value) {
	char text[16];
	snprintf(text, sizeof text, "%d", value);
	setenv(name, text, 1);
}

int main(int argc, char **argv) {
	int ranks = atoi(argv[1]);
	if (argc > 2) {
		starting[0] = atoi(getenv("CROWD_READ")), starting[1] = atoi(getenv("CROWD_WRITE"));
		return run(atoi(getenv("PMI_RANK")) == ranks - 1) != 0;
	}
	if (pipe(starting)) return 1;
	set("CROWD_READ", starting[0]), set("CROWD_WRITE", starting[1]), set("PMI_SIZE", ranks), set("PMI_JOBID", getpid());
	for (int rank = 0; rank < ranks; rank++) {
		set("PMI_RANK", rank);
		if (fork() == 0) prctl(PR_SET_PDEATHSIG, SIGKILL), _exit(execl(argv[0], argv[0], argv[1], "rank", (char *)NULL));
	}
	close(starting[1]);
	while (wait(NULL) > 0) continue;
	return 0;
}
