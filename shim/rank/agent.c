/* Starting the agent, and waiting for its last flush. It is C because an exiting rank may need a
 * new agent, and Go is never entered again after the set-up. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rank.h"

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

/* The thread sanitizer takes a call of clone for a fork, which spoils it for the rest of the rank. */
extern __typeof__(clone) __clone __attribute__((visibility("default")));

enum { STACK_SIZE = 32 << 10, FIRST_UNUSED_FD = 5 };

static struct {
	const char *path;
	char **environment;
	int patience_ms;
	struct kept_fd connection;
} agent;

struct launch {
	char *arguments[4];
	int socket, memory;
	char *stack;
	int error;
};

/* Launchers wait until every copy of a rank's descriptors is closed. */
static void keep_only_descriptors(int socket, int memory) {
	socket = fcntl(socket, F_DUPFD, FIRST_UNUSED_FD);
	memory = memory < 0 ? -1 : fcntl(memory, F_DUPFD, FIRST_UNUSED_FD);
	for (int fd = 0; fd < FIRST_UNUSED_FD; fd++) close(fd);
	for (int fd = 0; fd < 3; fd++) open("/dev/null", O_RDWR);
	dup2(socket, 3);
	if (memory >= 0) dup2(memory, 4);
	struct rlimit files;
	if (syscall(SYS_close_range, FIRST_UNUSED_FD, ~0U, 0) && !getrlimit(RLIMIT_NOFILE, &files))
		for (rlim_t fd = FIRST_UNUSED_FD; fd < files.rlim_cur && fd < 1 << 16; fd++) close(fd);
}

/* This and become_parent share the rank's memory, and so make nothing but system calls. */
__attribute__((no_sanitize_address, no_sanitize_thread)) static int become_agent(void *data) {
	struct launch *launch = data;
	cpu_set_t all_cpus;
	memset(&all_cpus, 0xff, sizeof all_cpus);
	sched_setaffinity(0, sizeof all_cpus, &all_cpus);
	setsid();
	keep_only_descriptors(launch->socket, launch->memory);
	/* Signals stay blocked across the exec; the agent unblocks those that it asks for. */
	execve(launch->arguments[0], launch->arguments, agent.environment);
	launch->error = errno;
	return 127;
}

__attribute__((no_sanitize_address, no_sanitize_thread)) static int become_parent(void *data) {
	struct launch *launch = data;
	if (__clone(become_agent, launch->stack + STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD, launch) < 0) launch->error = errno;
	return 0;
}

/* Returns an errno. The agent's parent ends at once and without a SIGCHLD, so the program never
 * finds a child that it did not start. */
int mt_start_agent(const char *mode, int socket, int memory) {
	struct launch launch = {{(char *)agent.path, "agent", (char *)mode}, socket, memory, malloc(2 * STACK_SIZE), 0};
	if (!launch.stack) return ENOMEM;
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pid_t parent = __clone(become_parent, launch.stack + 2 * STACK_SIZE, CLONE_VM | CLONE_VFORK, &launch);
	if (parent < 0)
		launch.error = errno;
	else
		waitpid(parent, NULL, __WCLONE);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	free(launch.stack);
	return launch.error;
}

void mt_configure_agent(const char *path, char **environment, int patience_ms) {
	agent.path = path;
	agent.environment = environment;
	agent.patience_ms = patience_ms;
}

void mt_use_agent(int connection) { agent.connection = mt_keep(connection); }

void mt_drop_agent(void) {
	if (mt_still_ours(agent.connection)) close(agent.connection.fd);
	if (mt_still_ours(mt_memory)) close(mt_memory.fd);
}

/* Never blocks. Returns false if the agent is gone. */
bool mt_tell_agent(char request) {
	int saved_errno = errno;
	bool there = mt_still_ours(agent.connection) && (send(agent.connection.fd, &request, 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1 || errno == EAGAIN);
	errno = saved_errno;
	return there;
}

/* Returns false if the agent is gone. One that is merely slow is given up on. */
static bool ask_for_flush(void) {
	char answer;
	if (!mt_tell_agent(MT_FLUSH)) return false;
	struct pollfd reply = {.fd = agent.connection.fd, .events = POLLIN};
	for (int slices = agent.patience_ms / 10; slices > 0; slices--)
		if (poll(&reply, 1, 10) > 0) return recv(reply.fd, &answer, 1, MSG_DONTWAIT) == 1;
	return true;
}

void mt_await_flush(void) {
	int pair[2];
	if (!mt_still_ours(agent.connection) || ask_for_flush()) return;
	/* The totals and the count of lost calls are still here for a new agent to save. */
	if (!mt_still_ours(mt_memory) || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair)) return;
	int error = mt_start_agent("adopt", pair[1], mt_memory.fd);
	close(pair[1]);
	mt_use_agent(pair[0]);
	if (!error) ask_for_flush();
}
