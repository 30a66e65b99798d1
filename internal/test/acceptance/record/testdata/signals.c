/* Stands in for a launcher: prints each signal that it gets, and exits with 7 on SIGUSR2.
   With an argument, it leaves SIGTSTP and SIGCONT to their default actions. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv) {
	(void)argv;
	uint64_t set = UINT64_MAX; /* the C library's sets lack two signals */
	if (argc > 1)
		set &= ~(UINT64_C(1) << (SIGTSTP - 1) | UINT64_C(1) << (SIGCONT - 1));
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &set, NULL, sizeof set);
	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");
	for (long signal; (signal = syscall(SYS_rt_sigtimedwait, &set, NULL, NULL, sizeof set)) != SIGUSR2;)
		if (signal > 0)
			printf("got %ld\n", signal);
	return 7;
}
