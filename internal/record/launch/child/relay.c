// The process that the user started. It runs the command that the recorder has prepared, or else
// the job as it was given. It needs no thread and next to no memory, and trusts no one to answer.
#define _GNU_SOURCE
#include "relay.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../../../shim/limits/shortage.h"
#include "go_runtime.h"
#include "protocol.h"

// In milliseconds.
enum {
	SENDER_DELAY = 50,        // for a batch system to get from this process to the rest of the job
	PREPARING_LIMIT = 300000, // the recorder may have to build the libraries
	PREPARING_GRACE = 2000,   // once someone has asked the job to end
	SEALING_GRACE = 30000,    // likewise
	RECORDER_CHECK = 200,
};

#define ENDING_SIGNALS (SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGTERM))
#define STOPPING_SIGNALS (SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))

struct command {
	char **argv, **env;
};

int mpitrace_relay_socket = -1, mpitrace_relay_pid;

static struct command untraced;
static pid_t recorder, launcher;
static int recorder_socket = -1;

static void say(const char *format, const char *first, const char *second) {
	dprintf(STDERR_FILENO, format, first, second);
	discard_own_signal(SIGPIPE);
	discard_own_signal(SIGXFSZ);
}

static void warn_untraced(const char *cause) { say("mpitrace: warning: %s: %s\n", "the job runs untraced", cause); }

static void tell_recorder(enum message_kind kind, int value) {
	struct message message = {kind, value, 0};
	send_all(recorder_socket, &message, sizeof message);
}

// Returns the status that a shell gives for a command that it can't run.
static int execute(struct command command) {
	release_signals();
	execvpe(command.argv[0], command.argv, command.env);
	int error = errno;
	hold_signals();
	if (error == E2BIG && command.env != untraced.env) {
		warn_untraced("its arguments and environment leave no room for ours");
		return execute(untraced);
	}
	say("mpitrace: cannot run \"%s\": %s\n", command.argv[0], strerror(error));
	return error == ENOENT ? 127 : 126;
}

// The command inherits no child of ours, and no news of one.
static _Noreturn void become(struct command command) {
	dismiss_witness();
	if (recorder > 0 && kill(recorder, SIGKILL) == 0) {
		// One that hangs in a file system can't be waited for.
		for (int64_t end = now_milliseconds() + PREPARING_GRACE; waitpid(recorder, NULL, WNOHANG) == 0 && now_milliseconds() < end;)
			usleep(200);
	}
	discard_own_signal(SIGCHLD);
	_exit(execute(command));
}

static _Noreturn void become_untraced(const char *cause) {
	warn_untraced(cause);
	become(untraced);
}

// Returns true in the recorder. Its own session keeps it from the signals of the job's group.
static bool fork_recorder(void) {
	int ends[2];
	mpitrace_relay_pid = getpid();
	if (!open_socket_pair(ends) || (recorder = fork()) < 0)
		become_untraced(strerror(errno));
	close(ends[recorder != 0]);
	if (recorder != 0) {
		recorder_socket = ends[0];
		return false;
	}
	mpitrace_relay_socket = ends[1];
	setsid();
	while (take_signal(ALL_SIGNALS, 0, NULL))
		continue;
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL); // all but those that the C library needs for threads
	prctl(PR_SET_PDEATHSIG, SIGCONT);     // the relay may be killed while both are suspended
	setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
	return true;
}

static void wake_recorder(void) {
	siginfo_t info = {0};
	if (waitid(P_PID, recorder, &info, WSTOPPED | WNOHANG) == 0 && info.si_pid)
		kill(recorder, SIGCONT);
}

static bool recorder_speaks(int milliseconds) {
	wake_recorder();
	return poll(&(struct pollfd){recorder_socket, POLLIN, 0}, 1, milliseconds) > 0;
}

static bool is_pending(int signal) {
	sigset_t pending;
	return sigpending(&pending) == 0 && sigismember(&pending, signal) == 1;
}

// Signals stay pending meanwhile, for the command.
static bool await_orders(void) {
	for (int left = PREPARING_LIMIT; left > 0; left -= RECORDER_CHECK) {
		if (recorder_speaks(RECORDER_CHECK))
			return true;
		if (left > PREPARING_GRACE && (is_pending(SIGINT) || is_pending(SIGQUIT) || is_pending(SIGTERM)))
			left = PREPARING_GRACE;
	}
	return false;
}

static bool receive_command(struct message message, struct command *command) {
	char *text = malloc(message.size);
	if (!text || !receive_all(recorder_socket, text, message.size))
		return false;
	int count = 0;
	for (uint32_t i = 0; i < message.size; i++)
		count += text[i] == 0;
	char **words = calloc(count + 2, sizeof *words);
	if (!words || message.value < 1 || message.value > count)
		return false;
	for (int i = 0; i < count; i++, text += strlen(text) + 1)
		words[i + (i >= message.value)] = text;
	*command = (struct command){words, words + message.value + 1};
	return true;
}

static void pass_on(const siginfo_t *info) {
	if (info->si_code == SI_QUEUE)
		sigqueue(launcher, info->si_signo, info->si_value);
	else
		kill(launcher, info->si_signo);
}

static void note_request_to_end(int signal) {
	static bool asked;
	if (!asked && SIGNAL_BIT(signal) & ENDING_SIGNALS) {
		asked = true;
		tell_recorder(MESSAGE_ASKED, signal);
	}
}

static void start_launcher(struct command command) {
	int ends[2];
	char byte = 0;
	if (!open_socket_pair(ends) || (launcher = fork()) < 0)
		become_untraced(strerror(errno));
	close(ends[launcher != 0]);
	if (launcher == 0) {
		// SIGKILL can't be passed on, but it was meant for the launcher.
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (!receive_all(ends[1], &byte, 1) || getppid() != mpitrace_relay_pid)
			raise(SIGKILL);
		int status = execute(command);
		send_all(ends[1], &byte, 1);
		_exit(status);
	}
	// Early signals may have come before the launcher was there. It still blocks them, so one that
	// it did get merges with its copy.
	for (siginfo_t info; take_signal(ALL_SIGNALS & ~STOPPING_SIGNALS, 0, &info);) {
		if (is_own_signal(&info))
			continue;
		witness_saw(info.si_signo, 0);
		note_request_to_end(info.si_signo);
		pass_on(&info);
	}
	send_all(ends[0], &byte, 1);
	tell_recorder(receive_all(ends[0], &byte, 1) ? MESSAGE_FAILED : MESSAGE_STARTED, launcher);
	close(ends[0]);
	// Whoever is at the other end of a pipe sees when the launcher closes it.
	close(STDIN_FILENO);
	close(STDOUT_FILENO);
}

static bool launcher_is(int states) {
	siginfo_t info = {0};
	return waitid(P_PID, launcher, &info, states | WNOHANG | WNOWAIT) == 0 && info.si_pid;
}

// Stops until the job is continued, so that a shell sees it stop. The signal is raised before the
// last look at the launcher, because only a SIGCONT that comes after it cancels it.
static void suspend(int signal) {
	kill(recorder, SIGSTOP); // a suspended job is no stall
	kill(getpid(), signal);
	if (launcher_is(WSTOPPED))
		suffer_signal(signal);
	discard_own_signal(signal);
	kill(recorder, SIGCONT);
}

// Passes on the signals that were sent to this process alone, until the launcher has ended. One that
// went to the whole group, as Ctrl-C does, has reached it already, and launchers take a second one
// as an order to skip their clean-up.
static int relay_signals(void) {
	int status, stopping = 0;
	bool owes_continue = false;
	int64_t deadline = 0; // shared by a burst of signals
	while (waitpid(launcher, &status, WNOHANG) != launcher) {
		siginfo_t info;
		int signal = take_signal(ALL_SIGNALS, 0, &info);
		if (!signal) {
			// Whoever stopped just the launcher will continue just the launcher.
			if (stopping && launcher_is(WSTOPPED)) {
				suspend(stopping);
				stopping = 0;
				continue;
			}
			signal = take_signal(ALL_SIGNALS, INT32_MAX, &info);
			deadline = now_milliseconds() + SENDER_DELAY;
		}
		if (!signal || is_own_signal(&info))
			continue;
		note_request_to_end(signal);
		bool ours_alone = !witness_saw(signal, deadline) || getpgid(launcher) != getpgrp();
		if (SIGNAL_BIT(signal) & STOPPING_SIGNALS) {
			if (is_pending(SIGCONT))
				continue;
			stopping = signal;
		} else if (signal == SIGCONT) {
			ours_alone |= owes_continue;
			stopping = owes_continue = false;
		}
		if (!ours_alone)
			continue;
		pass_on(&info);
		if (signal == stopping) { // it may have overtaken a SIGCONT for the group
			await_group_signals();
			owes_continue = is_pending(SIGCONT);
		}
	}
	// One that was sent to the group may have ended the launcher before its turn here.
	for (int signal; (signal = take_signal(ENDING_SIGNALS, 0, NULL));)
		note_request_to_end(signal);
	return status;
}

// Waits while the recorder seals, and returns the wait status to end with.
static int await_recorder(int status) {
	int64_t end = INT64_MAX;
	while (now_milliseconds() < end) {
		if (take_signal(ENDING_SIGNALS, 0, NULL) && end == INT64_MAX) {
			kill(recorder, SIGTERM); // it gives up an export, and nothing else
			end = now_milliseconds() + SEALING_GRACE;
		}
		struct message message;
		if (!recorder_speaks(RECORDER_CHECK))
			continue;
		if (receive_all(recorder_socket, &message, sizeof message)) {
			status = W_EXITCODE(message.value, 0);
			continue;
		}
		int fate;
		if (waitpid(recorder, &fate, 0) == recorder && fate != 0)
			say("mpitrace: warning: %s: %s\n", "the recorder ended early", "the trace may stay in parts, which every command reads");
		break;
	}
	return status;
}

// A shell tells death by SIGINT from status 130: only the first ends a loop.
static _Noreturn void end_with(int status) {
	if (WIFEXITED(status))
		_exit(WEXITSTATUS(status));
	prctl(PR_SET_DUMPABLE, 0); // our core file would replace the job's
	kill(getpid(), WTERMSIG(status));
	suffer_signal(WTERMSIG(status));
	_exit(128 + WTERMSIG(status)); // the first process of a container is immune
}

void split_off_relay(char **argv, char **job) {
	hold_signals();
	untraced = (struct command){job, environ};
	const char *limit = limit_too_tight_for_go();
	if (limit || (limit = mt_task_shortage()))
		become_untraced(limit);
	if (fork_recorder())
		return;

	struct message orders;
	struct command command;
	if (!await_orders())
		become_untraced("the recorder does not answer");
	if (!receive_all(recorder_socket, &orders, sizeof orders) || (orders.kind != MESSAGE_EXIT && !receive_command(orders, &command)))
		become_untraced("the recorder ended early");
	if (orders.kind == MESSAGE_EXIT)
		end_with(await_recorder(W_EXITCODE(orders.value, 0)));
	if (orders.kind == MESSAGE_BECOME)
		become(command);

	start_witness(argv, recorder_socket);
	start_launcher(command);
	int status = relay_signals();
	tell_recorder(MESSAGE_ENDED, status);
	dismiss_witness();
	end_with(await_recorder(status));
}
