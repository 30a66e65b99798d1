// The relay has no handlers. It keeps every signal blocked, and takes them one by one.
#define _GNU_SOURCE
#include <limits.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "relay.h"

static uint64_t inherited_mask;
static sighandler_t inherited_sigchld;

static void set_mask(uint64_t mask, uint64_t *before) { syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, before, sizeof mask); }

void hold_signals(void) {
	set_mask(ALL_SIGNALS, &inherited_mask);
	inherited_sigchld = signal(SIGCHLD, SIG_DFL); // if it is ignored, a child's status is lost
}

void release_signals(void) {
	if (inherited_sigchld == SIG_IGN)
		signal(SIGCHLD, SIG_IGN);
	set_mask(inherited_mask, NULL);
}

int take_signal(uint64_t set, int milliseconds, siginfo_t *info) {
	struct timespec limit = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
	long taken = syscall(SYS_rt_sigtimedwait, &set, info, &limit, sizeof set);
	return taken > 0 ? taken : 0;
}

bool is_own_signal(const siginfo_t *info) {
	return info->si_code == SI_USER ? info->si_pid == getpid() : info->si_signo == SIGCHLD && info->si_code > 0;
}

void discard_own_signal(int signal) {
	siginfo_t info;
	if (take_signal(SIGNAL_BIT(signal), 0, &info) && !is_own_signal(&info))
		syscall(SYS_rt_sigqueueinfo, getpid(), signal, &info);
}

void suffer_signal(int number) {
	signal(number, SIG_DFL);
	set_mask(~SIGNAL_BIT(number), NULL);
	set_mask(ALL_SIGNALS, NULL);
}

// The kernel signals a group under a lock that setpgid waits for, even when it then fails.
void await_group_signals(void) { setpgid(INT_MAX, INT_MAX); }

int64_t now_milliseconds(void) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
}
