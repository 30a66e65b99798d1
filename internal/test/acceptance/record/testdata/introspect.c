/* Prints what a rank can see of its signal actions and limits once MPI runs. "introspect crash" then
 * has a segmentation fault. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

static void handle(int signal) { (void)signal; }

int main(int argc, char **argv) {
	const int own[] = {SIGUSR1, SIGPIPE, SIGURG, SIGPROF, SIGINT};
	for (unsigned i = 0; i < sizeof own / sizeof *own; i++)
		signal(own[i], handle);
	MPI_Init(&argc, &argv);
	for (int n = 1; n < 32; n++) {
		struct sigaction action;
		sigaction(n, NULL, &action);
		void (*handler)(int) = action.sa_handler;
		printf("signal %d: %s, on its own stack: %d\n", n,
		       handler == handle ? "mine" : handler == SIG_DFL ? "default" : handler == SIG_IGN ? "ignored" : "MPI's",
		       !!(action.sa_flags & SA_ONSTACK));
	}
	for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
		struct rlimit limit;
		getrlimit(resource, &limit);
		printf("limit %d: %lu\n", resource, (unsigned long)limit.rlim_cur);
	}
	if (argc > 1)
		*(volatile int *)(long)argc = 0;
	MPI_Finalize();
	return 0;
}
