/* Stands in for a launcher: prints each signal that it gets, and exits with 7 on SIGUSR2. */
#include <signal.h>
#include <stdio.h>

int main(void) {
	sigset_t set;
	int signal;
	const int caught[] = {SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGTERM};
	sigemptyset(&set);
	for (unsigned i = 0; i < sizeof caught / sizeof *caught; i++)
		sigaddset(&set, caught[i]);
	sigprocmask(SIG_BLOCK, &set, NULL);
	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");
	while (sigwait(&set, &signal) == 0 && signal != SIGUSR2)
		printf("got %d\n", signal);
	return 7;
}
