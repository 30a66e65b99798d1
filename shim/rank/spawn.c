/* Starts an agent, so that the program never finds a child that it did not start. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spawn.h"

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

/* The thread sanitizer takes a call of clone for a fork, which spoils it for the rest of the rank. */
extern __typeof__(clone) __clone __attribute__((visibility("default")));

/* Such a function runs in another process on the rank's memory, and so makes only system calls. */
#define IN_CHILD __attribute__((no_sanitize_address, no_sanitize_thread)) static

enum { STACK_SIZE = 32 << 10, FIRST_UNUSED_FD = 5 };

struct launch {
	_Alignas(16) char agent_stack[STACK_SIZE], parent_stack[STACK_SIZE];
	char *arguments[4];
	char *const *environment;
	int socket, memory;
	pid_t *pid;
	int error;
	bool done;
};

IN_CHILD void close_from(unsigned first) {
	struct rlimit files;
	if (syscall(SYS_close_range, first, ~0U, 0) && !getrlimit(RLIMIT_NOFILE, &files))
		for (rlim_t fd = first; fd < files.rlim_cur && fd < 1 << 16; fd++) syscall(SYS_close, fd);
}

/* Launchers wait until every copy of a rank's descriptors is closed. */
IN_CHILD void keep_only_descriptors(int socket, int memory) {
	socket = fcntl(socket, F_DUPFD, FIRST_UNUSED_FD);
	memory = memory < 0 ? -1 : fcntl(memory, F_DUPFD, FIRST_UNUSED_FD);
	for (int fd = 0; fd < FIRST_UNUSED_FD; fd++) close(fd);
	for (int fd = 0; fd < 3; fd++) open("/dev/null", O_RDWR);
	dup2(socket, 3);
	if (memory >= 0) dup2(memory, 4);
	close_from(FIRST_UNUSED_FD);
}

/* A limit that was chosen for one rank need not suit the agent of all. */
IN_CHILD void lift_soft_limit(int resource) {
	struct rlimit limit;
	if (!getrlimit(resource, &limit)) setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

IN_CHILD int become_agent(void *data) {
	struct launch *launch = data;
	cpu_set_t all_cpus;
	memset(&all_cpus, 0xff, sizeof all_cpus);
	sched_setaffinity(0, sizeof all_cpus, &all_cpus);
	setsid();
	keep_only_descriptors(launch->socket, launch->memory);
	lift_soft_limit(RLIMIT_AS);
	lift_soft_limit(RLIMIT_DATA);
	/* Signals stay blocked across the exec; the agent unblocks those that it asks for. */
	execve(launch->arguments[0], launch->arguments, launch->environment);
	launch->error = errno;
	return 127;
}

IN_CHILD int become_parent(void *data) {
	struct launch *launch = data;
	*launch->pid = __clone(become_agent, launch->agent_stack + STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD, launch);
	if (*launch->pid < 0) launch->error = errno;
	return 0;
}

IN_CHILD int stay_parent(void *data) {
	struct launch *launch = data;
	become_parent(launch);
	close_from(0);
	bool started = !launch->error;
	PUBLISH(launch->done, true);
	if (started) syscall(SYS_wait4, -1, NULL, __WALL, NULL);
	return 0;
}

/* The agent's parent ends at once, and without a SIGCHLD. A subreaper would inherit the orphan, so
 * for that moment the rank is none. */
static int start_as_orphan(struct launch *launch) {
	int subreaper = 0;
	prctl(PR_GET_CHILD_SUBREAPER, &subreaper, 0, 0, 0);
	if (subreaper) prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0);
	pid_t parent = __clone(become_parent, launch->parent_stack + STACK_SIZE, CLONE_VM | CLONE_VFORK, launch);
	int error = parent < 0 ? errno : launch->error;
	if (parent > 0) waitpid(parent, NULL, __WCLONE);
	if (subreaper) prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
	free(launch);
	return error;
}

/* Process 1 inherits every orphan, so there the parent stays, and keeps its stack. Having no exit
 * signal, it is hidden from wait. */
static int start_under_parent(struct launch *launch) {
	if (__clone(stay_parent, launch->parent_stack + STACK_SIZE, CLONE_VM, launch) < 0) return errno;
	while (!LOAD(launch->done)) usleep(200);
	return launch->error;
}

/* After unshare(CLONE_NEWPID), the next child is process 1 of a namespace that ends with it. */
static bool children_get_another_namespace(void) {
	struct stat own, children;
	const char *link = "/proc/thread-self/ns/pid_for_children";
	if (stat("/proc/self/ns/pid", &own) || lstat(link, &children)) return false;
	return stat(link, &children) || children.st_ino != own.st_ino;
}

const char *mt_spawn_agent(const char *path, char *const *environment, const char *mode, int socket, int memory, pid_t *pid) {
	const char *shortage = mt_task_shortage();
	if (shortage) return shortage;
	if (children_get_another_namespace()) return "an agent would start in the pid namespace that it made for its children";
	struct launch *launch = calloc(1, sizeof *launch);
	if (!launch) return "memory is short";
	memcpy(launch->arguments, (const char *[]){path, "agent", mode, NULL}, sizeof launch->arguments);
	launch->environment = environment;
	launch->socket = socket;
	launch->memory = memory;
	launch->pid = pid;

	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int error = getpid() == 1 ? start_under_parent(launch) : start_as_orphan(launch);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error ? mt_failure("the agent can't be started: %s", strerror(error)) : NULL;
}
