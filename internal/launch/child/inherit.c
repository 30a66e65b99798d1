//go:build cgo

// What has to happen before Go's runtime starts, because starting it destroys the evidence.
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

// The address space that Go's runtime, its threads and the closing analysis may come to reserve.
#define ADDRESS_SPACE_NEEDED ((rlim_t)2 << 30)

// Bit n-1 stands for signal n.
uint64_t mpitrace_ignored_signals, mpitrace_blocked_signals;

static void note_signals(void) {
	sigset_t blocked;
	sigprocmask(SIG_BLOCK, NULL, &blocked);
	for (int n = 1; n <= 64; n++) {
		struct sigaction action;
		if (sigaction(n, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			mpitrace_ignored_signals |= UINT64_C(1) << (n - 1);
		if (sigismember(&blocked, n) == 1)
			mpitrace_blocked_signals |= UINT64_C(1) << (n - 1);
	}
}

// Go would abort under a low "ulimit -v", and take the job with it.
static void step_aside_if_cramped(int argc, char **argv) {
	struct rlimit space;
	if (argc < 3 || (argv[1][0] != '-' && strcmp(argv[1], "exec") != 0))
		return;
	if (getrlimit(RLIMIT_AS, &space) != 0 || space.rlim_cur >= ADDRESS_SPACE_NEEDED)
		return;
	for (int i = 1; i + 1 < argc; i++) {
		if (strcmp(argv[i], "--") != 0)
			continue;
		fprintf(stderr, "mpitrace: warning: the job runs untraced: the address-space limit (ulimit -v) is %lu KiB, and recording needs %lu\n",
		        (unsigned long)(space.rlim_cur >> 10), (unsigned long)(ADDRESS_SPACE_NEEDED >> 10));
		execvp(argv[i + 1], argv + i + 1);
		perror(argv[i + 1]);
		_exit(127);
	}
}

__attribute__((constructor)) static void before_go(int argc, char **argv) {
	note_signals();
	step_aside_if_cramped(argc, argv);
}
