//go:build cgo

// What has to happen before Go's runtime starts, because starting it destroys the evidence.
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "go_runtime.h"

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

// Go would abort under a tight limit, and take the job with it.
static void step_aside_if_cramped(int argc, char **argv) {
	const char *limit = limit_too_tight_for_go();
	if (!limit || argc < 3 || (argv[1][0] != '-' && strcmp(argv[1], "exec") != 0))
		return;
	for (int i = 1; i + 1 < argc; i++) {
		if (strcmp(argv[i], "--") != 0)
			continue;
		fprintf(stderr, "mpitrace: warning: the job runs untraced: %s\n", limit);
		execvp(argv[i + 1], argv + i + 1);
		int status = errno == ENOENT ? 127 : 126;
		perror(argv[i + 1]);
		_exit(status);
	}
}

__attribute__((constructor)) static void before_go(int argc, char **argv) {
	note_signals();
	step_aside_if_cramped(argc, argv);
	prepare_go_runtime();
}
