/* Connecting to the agent, as package shm describes it, and waiting for its last flush. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent.h"
#include "memory.h"
#include "setting.h"
#include "spawn.h"

/* The agent's executable may come from a busy file system. */
enum { ANSWER_SECONDS = 10, MAX_TRIES = 1000, RETRY_MICROSECONDS = 2000, MAX_STARTS = 3, ANSWER_SIZE = 512 };
enum { FLUSH_TIMEOUT_MS = 3000, SEAL_TIMEOUT_MS = 5000 };
enum { CONFIGURE_SECONDS = 5, RECORDING_SIZE = 64 << 10 };

static struct {
	char path[PATH_MAX];
	char **environment;
	char socket_name[80]; /* of the recording, and once that is known, of the job */
	char porter[80];      /* the socket of what starts agents outside the rank's container, or empty */
	int timeout_ms;
	bool catches_crashes, wants_checks, exits_on_stall;
	void (*offer_tracer)(pid_t);
	struct kept_fd connection;
} agent;

static bool is_set(const char *recording, const char *name) {
	char value[8];
	return read_setting(recording, name, value, sizeof value) && !strcmp(value, "true");
}

bool mt_catches_crashes(void) { return agent.catches_crashes; }

bool mt_wants_checks(void) { return agent.wants_checks; }

/* Ranks are told of --kill-on-stall only where no mpitrace command wraps the launcher. */
bool mt_exits_on_stall(void) { return agent.exits_on_stall; }

/* The agent gets the rank's environment, without what would load other tools into it. It is a
 * copy, since the program may have changed its own when another agent is needed. It has room for
 * one more entry. */
static char **copy_environment(void) {
	size_t count = 0, size = 0;
	while (environ && environ[count]) size += strlen(environ[count++]) + 1;
	char **copy = calloc(1, (count + 2) * sizeof *copy + size);
	if (!copy) return NULL;
	char **entry = copy, *text = (char *)(copy + count + 2);
	for (size_t i = 0; i < count; i++)
		if (strncmp(environ[i], "LD_PRELOAD=", 11) && strncmp(environ[i], "LD_AUDIT=", 9)) text = stpcpy(*entry++ = text, environ[i]) + 1;
	return copy;
}

/* A socket's own timeout would start anew at each signal, as from a profiler's timer. */
static bool await_answer(int connection, int timeout_ms) {
	struct pollfd reply = {.fd = connection, .events = POLLIN};
	struct timespec start, now;
	clock_gettime(CLOCK_MONOTONIC, &start);
	for (long left = timeout_ms; left > 0; left = timeout_ms - (now.tv_sec - start.tv_sec) * 1000 - (now.tv_nsec - start.tv_nsec) / 1000000) {
		if (poll(&reply, 1, left) > 0) return true;
		clock_gettime(CLOCK_MONOTONIC, &now);
	}
	return false;
}

/* Site mode: the command of this library's installation gives the settings, as shm.Configure describes.
 * They go to the agents' environment, and the program's stays as it is. Returns NULL if there are none. */
static const char *ask_installation(void) {
	static char entry[RECORDING_SIZE] = RECORDING_VARIABLE "=";
	char command[PATH_MAX], *recording = strchr(entry, '=') + 1;
	Dl_info self;
	int pair[2];
	pid_t pid = 0; /* stays so under Valgrind or QEMU, whose vfork shares no memory */
	if (!dladdr(entry, &self) || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair)) return NULL;
	snprintf(command, sizeof command, "%.*s/../../bin/mpitrace", (int)(strrchr(self.dli_fname, '/') - self.dli_fname), self.dli_fname);
	bool started = !mt_spawn_agent(command, agent.environment, "configure", pair[1], -1, &pid);
	close(pair[1]);
	if (started && !await_answer(pair[0], 1000 * CONFIGURE_SECONDS) && pid > 0) kill(-pid, SIGKILL);
	ssize_t room = entry + sizeof entry - recording, length = recv(pair[0], recording, room, MSG_DONTWAIT);
	close(pair[0]);
	if (length <= 0 || length == room) return NULL;
	char **end = agent.environment;
	while (*end) end++;
	*end = entry;
	return recording;
}

static uint64_t mix_text(uint64_t hash, const char *text) {
	do hash = mix(hash, *text);
	while (*text++);
	return hash;
}

const char *mt_configure_agent(const struct preload *preload) {
	char run[64], host[HOST_NAME_MAX + 1] = "", path[PATH_MAX];
	if (!(agent.environment = copy_environment())) return "memory is short";
	const char *recording = getenv(RECORDING_VARIABLE);
	if (!recording && !(recording = ask_installation())) return "the installation gives it no settings";
	if (!read_setting(recording, "agent", agent.path, sizeof agent.path)) return RECORDING_VARIABLE " is damaged";
	agent.catches_crashes = !is_set(recording, "nocatch");
	agent.wants_checks = is_set(recording, "check");
	agent.exits_on_stall = is_set(recording, "kill");
	agent.offer_tracer = preload->offer_tracer;
	/* Where there is an output, rank 0's agent also seals the trace. */
	agent.timeout_ms = FLUSH_TIMEOUT_MS + (read_setting(recording, "output", path, sizeof path) ? SEAL_TIMEOUT_MS : 0);
	read_setting(recording, "porter", agent.porter, sizeof agent.porter);
	read_setting(recording, "run", run, sizeof run);
	read_setting(recording, "parts", path, sizeof path);
	gethostname(host, HOST_NAME_MAX);
	snprintf(agent.socket_name, sizeof agent.socket_name, "mpitrace-%u-%" PRIx64, geteuid(), mix_text(mix_text(mix_text(0, run), path), host));
	return NULL;
}

/* An abstract socket leaves no file behind. */
static socklen_t address_of(const char *name, struct sockaddr_un *address) {
	*address = (struct sockaddr_un){.sun_family = AF_UNIX};
	return stpcpy(address->sun_path + 1, name) - (char *)address;
}

/* Returns -1 if another process has the socket. */
static int listen_if_first(void) {
	struct sockaddr_un address;
	socklen_t length = address_of(agent.socket_name, &address);
	int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (listener < 0 || (!bind(listener, (struct sockaddr *)&address, length) && !listen(listener, 4096))) return listener;
	close(listener);
	return -1;
}

/* The second descriptor may be -1. */
static bool send_descriptors(int connection, const int fds[2]) {
	union {
		char bytes[CMSG_SPACE(2 * sizeof(int))];
		struct cmsghdr header;
	} control = {{0}};
	size_t size = (fds[1] < 0 ? 1 : 2) * sizeof(int);
	control.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
	memcpy(CMSG_DATA(&control.header), fds, size);
	struct msghdr message = {.msg_iov = &(struct iovec){"a", 1}, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = CMSG_SPACE(size)};
	return TEMP_FAILURE_RETRY(sendmsg(connection, &message, MSG_NOSIGNAL)) == 1;
}

/* Returns an errno. */
static int handshake(int connection, const char *name, const int fds[2], char answer[ANSWER_SIZE]) {
	struct sockaddr_un address;
	struct ucred owner;
	socklen_t length = address_of(name, &address);
	if (setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = ANSWER_SECONDS}, sizeof(struct timeval)) ||
	    connect(connection, (struct sockaddr *)&address, length) ||
	    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &owner, &(socklen_t){sizeof owner}))
		return errno;
	if (owner.uid != geteuid()) return EACCES;
	if (!send_descriptors(connection, fds)) return errno;
	if (!await_answer(connection, 1000 * ANSWER_SECONDS)) return ETIMEDOUT;
	ssize_t received = recv(connection, answer, ANSWER_SIZE - 1, MSG_DONTWAIT);
	if (received <= 0) return received ? errno : ECONNRESET;
	answer[received] = 0;
	return 0;
}

static const char *start_agent(const char *mode, int agent_socket, int memory) {
	if (!agent.porter[0]) return mt_spawn_agent(agent.path, agent.environment, mode, agent_socket, memory, &(pid_t){0});
	char answer[ANSWER_SIZE];
	int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int error = connection < 0 ? errno : handshake(connection, agent.porter, (int[]){agent_socket, memory}, answer);
	if (connection >= 0) close(connection);
	if (error == ECONNREFUSED)
		return "mpitrace can't be reached from its container, as with a network of its own: leave out --net, or run 'mpitrace exec' inside it";
	if (error || strcmp(answer, "started")) return mt_failure("the agent can't be started outside its container: %s", error ? strerror(error) : answer);
	return NULL;
}

/* Hands the rank's memory to whoever has the socket; the rank that binds it starts an agent. One
 * that was just leaving makes a try fail, so there are more. */
static const char *ask_agent(int *connection, char answer[ANSWER_SIZE]) {
	int error = 0;
	for (int tries = 0, starts = 0; tries < MAX_TRIES; tries++) {
		int listener = listen_if_first();
		if (listener >= 0) {
			const char *failure = starts++ < MAX_STARTS ? start_agent("listen", listener, -1) : "the agent ends as it starts: is ulimit -v or -d too low for it?";
			close(listener);
			if (failure) return failure;
		}
		*connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
		if (!(error = *connection < 0 ? errno : handshake(*connection, agent.socket_name, (int[]){mt_memory.fd, -1}, answer))) return NULL;
		close(*connection);
		if (error != ECONNREFUSED && error != ECONNRESET && error != EPIPE && error != EINTR) break;
		usleep(RETRY_MICROSECONDS);
	}
	return mt_failure("the agent can't be reached: %s", error == EACCES ? "another user holds its socket" : strerror(error));
}

const char *mt_connect_agent(void) {
	char answer[ANSWER_SIZE];
	int connection, pid;
	const char *failure = ask_agent(&connection, answer);
	if (!failure && sscanf(answer, "socket @%79s", agent.socket_name) == 1) {
		close(connection);
		failure = ask_agent(&connection, answer);
	}
	if (failure) return failure;
	if (sscanf(answer, "agent %d", &pid) != 1) {
		close(connection);
		return mt_failure("the agent refused it: %s", answer);
	}
	agent.connection = mt_keep_fd(connection);
	agent.offer_tracer(pid); /* where Yama lets only ancestors trace a process, the agent needs this for stacks */
	return NULL;
}

void mt_close_agent_fds(void) {
	if (mt_fd_unchanged(agent.connection)) close(agent.connection.fd);
	if (mt_fd_unchanged(mt_memory)) close(mt_memory.fd);
}

/* Never blocks. Returns false if the agent is gone. */
bool mt_tell_agent(char request) {
	int saved_errno = errno;
	bool there = mt_fd_unchanged(agent.connection) && (send(agent.connection.fd, &request, 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1 || errno == EAGAIN);
	errno = saved_errno;
	return there;
}

/* Returns false if the agent is gone. One that is merely slow is given up on. */
bool mt_ask_for_flush(void) {
	char answer;
	if (!mt_tell_agent(MT_FLUSH)) return false;
	return !await_answer(agent.connection.fd, agent.timeout_ms) || recv(agent.connection.fd, &answer, 1, MSG_DONTWAIT) == 1;
}

void mt_await_flush(void) {
	int pair[2];
	if (!mt_fd_unchanged(agent.connection) || mt_ask_for_flush()) return;
	/* The totals and the count of lost calls are still here for a new agent to save. */
	if (!mt_fd_unchanged(mt_memory) || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair)) return;
	const char *failure = start_agent("adopt", pair[1], mt_memory.fd);
	close(pair[1]);
	agent.connection = mt_keep_fd(pair[0]);
	if (!failure) mt_ask_for_flush();
}
