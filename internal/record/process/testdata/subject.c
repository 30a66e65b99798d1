/* A process to inspect. usage: subject MODE [FILE]
 * It prints "ready", does what MODE says two calls below main, and exits with 0 only if it noticed nothing. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))
#define MODE(name) (strcmp(mode, name) == 0)

static atomic_int signals, finished;

FRAME static double now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return (double)t.tv_sec + (double)t.tv_nsec / 1e9;
}

FRAME static int spin(void) {
	_Alignas(64) volatile char aligned[64], sized[signals + 1]; /* forces a realigned frame */
	do aligned[0] = sized[0] = (char)now();
	while (!finished);
	return aligned[0] != sized[0];
}

static void count(int number) { signals += number > 0; }
static void finish(int number) { finished = number; }
static void spin_in_handler(int number) { finished = spin() + number; }
static void *worker(void *unused) { return spin() ? unused : NULL; }

FRAME static int call_out(void) {
	while (!finished) now(), rand();
	return 0;
}

FRAME static int descend(int levels) {
	volatile int left = levels; /* keeps the recursion from becoming a loop */
	return (levels ? descend(levels - 1) : spin()) + left;
}

FRAME static int inner(const char *mode, const char *file) {
	static char big[1 << 20];
	struct epoll_event event = {.events = EPOLLIN};
	struct flock whole = {.l_type = F_WRLCK};
	pthread_t thread;
	double start = now();
	int epoll = epoll_create1(0);
	if (MODE("undumpable")) prctl(PR_SET_DUMPABLE, 0);
	puts("ready");
	fflush(stdout);

	if (MODE("spin")) return spin() || printf("%d\n", signals) < 0;
	if (MODE("deep")) return descend(100000);
	if (MODE("handler")) return raise(SIGUSR2);
	if (MODE("sleep")) return sleep(2) || now() - start < 2;
	if (MODE("long-sleep") || MODE("undumpable")) return (int)sleep(1000);
	if (MODE("poll")) return poll(&(struct pollfd){0, POLLIN, 0}, 1, -1) != 1;
	if (MODE("epoll")) return epoll_ctl(epoll, EPOLL_CTL_ADD, 0, &event) || epoll_wait(epoll, &event, 1, -1) != 1;
	if (MODE("read")) return read(0, big, 1) != 0;
	if (MODE("write")) return write(1, big, sizeof big) != sizeof big;
	if (MODE("flock")) return flock(open(file, O_RDWR), LOCK_EX);
	if (MODE("fcntl")) return fcntl(open(file, O_RDWR), F_SETLKW, &whole);
	if (MODE("fifo")) return open(file, O_RDONLY) < 0;
	if (MODE("join")) return pthread_create(&thread, NULL, worker, NULL) || pthread_join(thread, NULL);
	if (MODE("leave")) pthread_create(&thread, NULL, worker, NULL), pthread_exit(NULL);
	while (MODE("doze")) usleep(20);
	if (MODE("calls")) return call_out();
	while (MODE("flicker") && !finished) {
		for (start = now(); now() - start < 0.002;) continue;
		if (epoll_wait(epoll, &event, 1, 1) != 0 && !finished) return 1;
	}
	return !MODE("flicker");
}

FRAME static int outer(const char *mode, const char *file) { return inner(mode, file) ? 3 : 0; }

int main(int argc, char **argv) {
	signal(SIGRTMIN + 2, count);
	signal(SIGRTMAX, finish);
	signal(SIGUSR2, spin_in_handler);
	exit(outer(argv[1], argv[argc - 1]));
}
