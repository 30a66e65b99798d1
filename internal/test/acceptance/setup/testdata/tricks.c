/* Does one unusual thing around a barrier, and prints how that went. */
#define _GNU_SOURCE
#include <errno.h>
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define IS(name) !strcmp(trick, name)

static void allocate(size_t bytes) {
	void *volatile memory = malloc(bytes);
	printf("allocated: %d\n", memory != NULL);
	free(memory);
}

static void reap_all(void) {
	int children = 0, subreaper = 0;
	if (!fork()) _exit(0);
	while (wait(NULL) > 0) children++;
	prctl(PR_GET_CHILD_SUBREAPER, &subreaper);
	printf("children: %d, subreaper: %d\n", children, subreaper);
}

/* Takes all but a few of the tasks that the limit allows. */
static void fork_many(int wanted) {
	int gate[2], started = 0;
	if (pipe(gate)) return;
	for (pid_t child; started < wanted && (child = fork()) >= 0; started++) {
		char byte;
		if (child) continue;
		close(gate[1]);
		_exit(read(gate[0], &byte, 1));
	}
	close(gate[1]);
	while (wait(NULL) > 0) continue;
	printf("forked: %d\n", started);
}

int main(int argc, char **argv) {
	const char *trick = argc > 1 ? argv[1] : "", *argument = argc > 2 ? argv[2] : "";
	if (IS("subreaper")) prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (IS("tracer-before")) prctl(PR_SET_PTRACER, 1);
	MPI_Init(NULL, NULL);
	if (IS("tracer-after")) prctl(PR_SET_PTRACER, 1);
	if (IS("limit-later")) setrlimit(RLIMIT_AS, &(struct rlimit){1 << 30, 1 << 30});
	if (IS("limit-later")) allocate(200 << 20);
	if (IS("allocate")) allocate(3000000000);
	if (IS("subreaper") || IS("reap")) reap_all();
	if (IS("fork")) fork_many(atoi(argument));
	if (IS("system")) printf("system: %d\n", system(argument));
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Finalize();
	if (IS("unshare")) printf("unshare: %s\n", unshare(CLONE_NEWUSER) ? strerror(errno) : "done");
	puts("finished");
	return 0;
}
