/* Prints all that a rank can see of its own process, which must not depend on being traced. */
#define _GNU_SOURCE
#include "common.h"
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t caught;
static void on_signal(int number) { caught = number; }

static void show_signals(void) {
	sigset_t mask;
	stack_t stack;
	pthread_sigmask(SIG_BLOCK, NULL, &mask);
	for (int number = 1; number <= SIGRTMAX; number++) {
		struct sigaction action;
		Dl_info owner = {.dli_fname = "default"};
		if (sigaction(number, NULL, &action)) continue;
		if (action.sa_handler == SIG_IGN) owner.dli_fname = "ignored";
		else if (action.sa_handler != SIG_DFL) dladdr(action.sa_handler, &owner);
		int flags = action.sa_flags & (SA_ONSTACK | SA_RESTART | SA_SIGINFO);
		printf("signal %d: %s, flags %x, blocked %d\n", number, owner.dli_fname, flags, sigismember(&mask, number));
	}
	sigaltstack(NULL, &stack);
	printf("signal stack: %zu\n", stack.ss_size);
}

static void show_limits(void) {
	cpu_set_t cpus;
	for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
		struct rlimit limit;
		getrlimit(resource, &limit);
		printf("limit %d: %lu %lu\n", resource, limit.rlim_cur, limit.rlim_max);
	}
	sched_getaffinity(0, sizeof cpus, &cpus);
	printf("cpus %d, rounding %d\n", CPU_COUNT(&cpus), fegetround());
}

/* A signal that all of the program's threads block must wait for sigwait. No other may take it. */
static void use_signals(sigset_t *awaited) {
	int number;
	for (int i = 0; i < 50; i++) {
		kill(getpid(), SIGTERM);
		MPI_Barrier(WORLD); // want 0: calls=50
		usleep(200);
		CHECK(sigwait(awaited, &number) == 0 && number == SIGTERM);
	}
	raise(SIGUSR1);
	printf("caught %d\n", caught);
	raise(SIGURG);
	printf("caught %d\n", caught);
}

static void use_children(void) {
	int status, pipes[2];
	char byte;
	printf("children at first: %d\n", waitpid(-1, &status, WNOHANG | __WALL));
	fflush(stdout);
	pid_t child = fork();
	if (child == 0) exit(7); /* runs the handlers of atexit, but is not the rank's end */
	CHECK(wait(&status) == child);
	printf("child: %d\n", WEXITSTATUS(status));
	printf("system: %d\n", WEXITSTATUS(system("test $(ls /proc/$$/task | wc -l) = 1 && exit 9")));
	CHECK(pipe(pipes) == 0 && close(pipes[1]) == 0 && read(pipes[0], &byte, 1) == 0);
	MPI_Barrier(WORLD); // want 0:
}

int main(void) {
	sigset_t awaited;
	struct rlimit files;
	int early[2];
	char byte;
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = 500;
	setrlimit(RLIMIT_NOFILE, &files);
	signal(SIGUSR1, on_signal);
	signal(SIGURG, on_signal);
	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&awaited);
	sigaddset(&awaited, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &awaited, NULL);
	CHECK(pipe(early) == 0);

	begin(1);
	close(early[1]);
	CHECK(read(early[0], &byte, 1) == 0); /* nobody inherited the other end */
	errno = EDOM;
	MPI_Send(&me, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
	printf("errno %d\n", errno);
	show_signals();
	show_limits();
	use_signals(&awaited);
	use_children();
	return MPI_Finalize(); // want 0:
}
