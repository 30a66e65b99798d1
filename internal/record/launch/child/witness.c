// The kernel does not say whether a signal was sent to one process or to many. The witness is an
// idle process in the job's group, with every signal blocked: what is pending there went to many.
#define _GNU_SOURCE
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "relay.h"

#define FIRST_QUEUED_SIGNAL 32

struct question {
	int signal, milliseconds;
};

static pid_t witness;
static int witness_socket = -1;

void take_another_name(char **argv, const char *name) {
	size_t room = strlen(argv[0]);
	for (char **word = argv; *word; word++)
		memset(*word, 0, strlen(*word));
	if (room >= strlen(name))
		strcpy(argv[0], name);
	prctl(PR_SET_NAME, name);
}

void start_witness(char **argv, int descriptor_to_close) {
	int ends[2];
	if (!open_socket_pair(ends))
		return;
	if ((witness = fork()) != 0) {
		close(ends[1]);
		witness_socket = ends[0];
		return;
	}
	prctl(PR_SET_PDEATHSIG, SIGKILL); // even while it is stopped
	close(ends[0]);
	close(descriptor_to_close);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		close(fd);
	// Whoever signals mpitrace by name, as pkill does, must miss the witness as they miss the launcher.
	take_another_name(argv, "witness");
	for (struct question q; receive_all(ends[1], &q, sizeof q);) {
		bool seen = take_signal(SIGNAL_BIT(q.signal), q.milliseconds, NULL);
		send_all(ends[1], &seen, sizeof seen);
	}
	_exit(0);
}

// A witness that was stopped with its group stays so if only the relay is continued.
static void wake_witness(void) {
	siginfo_t info = {0};
	if (waitid(P_PID, witness, &info, WSTOPPED | WNOHANG) == 0 && info.si_pid) {
		kill(witness, SIGCONT);
		struct question q = {SIGCONT, 0};
		bool ours;
		if (send_all(witness_socket, &q, sizeof q))
			receive_all(witness_socket, &ours, sizeof ours);
	}
}

static bool ask(int signal, int64_t milliseconds) {
	struct question q = {signal, milliseconds > 0 ? milliseconds : 0};
	bool seen;
	if (witness <= 0)
		return false;
	wake_witness();
	if (!send_all(witness_socket, &q, sizeof q))
		return false;
	for (struct pollfd answer = {witness_socket, POLLIN, 0}; poll(&answer, 1, 1000) == 0;)
		kill(witness, SIGCONT); // it was stopped just now
	return receive_all(witness_socket, &seen, sizeof seen) && seen;
}

bool witness_saw(int signal, int64_t deadline) {
	if (!ask(signal, deadline - now_milliseconds()))
		return false;
	// Repeats of a standard signal may have merged in the witness and not here, or the other way
	// round. They count as one, as they may in any process.
	while (signal < FIRST_QUEUED_SIGNAL && signal != SIGCHLD) {
		await_group_signals();
		if (!take_signal(SIGNAL_BIT(signal), 0, NULL))
			break;
		ask(signal, 0);
	}
	return true;
}

void dismiss_witness(void) {
	if (witness > 0 && kill(witness, SIGKILL) == 0)
		waitpid(witness, NULL, 0);
	witness = 0;
}
