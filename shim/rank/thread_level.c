/* Holds a rank's threads to the level that was granted, and keeps our own tables safe from those that break it. */
#define _GNU_SOURCE
#include "thread_level.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "breach.h"

enum { SINGLE = 1, FUNNELED, SERIALIZED, MULTIPLE }; /* as in the header */
enum { MOST_REPORTS = 64 };                          /* of a rule by a thread, so that repeating it stays cheap */

struct mt_thread *mt_threads[MT_MAX_THREADS];

static struct mt_side start; /* the call that started MPI */
static bool has_sessions;

static __thread struct {
	struct mt_side met; /* the call that was open as this thread began its first */
	uint8_t overlaps, strays;
	bool is_main;
} self __attribute__((tls_model("initial-exec")));

static struct mt_side side_in(const struct mt_slot *slot) {
	return (struct mt_side){slot->signature.site, slot->signature.comm, slot->signature.function, MT_NO_PEER};
}

/* Of two threads that have published their calls, the second to take the lock sees the first's. */
static struct mt_side call_beside(const struct mt_thread *t) {
	struct mt_side side = NO_SIDE;
	pthread_mutex_lock(&mt_mutex);
	for (uint32_t id = 0; !side.function && id < MT_MAX_THREADS && mt_threads[id]; id++) {
		uint64_t open = mt_threads[id] == t ? 0 : LOAD(mt_threads[id]->open);
		if (open) side = side_in(&mt_threads[id]->slots[(open - 1) % MT_SLOTS]);
	}
	pthread_mutex_unlock(&mt_mutex);
	return side;
}

static bool is_runnable(uint32_t tid) {
	char text[128];
	snprintf(text, sizeof text, "/proc/self/task/%u/stat", tid);
	int fd = open(text, O_RDONLY | O_CLOEXEC);
	if (fd < 0) return false;
	ssize_t length = read(fd, text, sizeof text - 1);
	close(fd);
	text[length > 0 ? length : 0] = 0;
	const char *name_end = strrchr(text, ')');
	return name_end && !strncmp(name_end, ") R", 3);
}

static int64_t cpu_time_of(uint32_t tid) {
	struct timespec time = {0};
	clock_gettime((clockid_t)(~tid << 3 | 6), &time); /* the kernel's name for a thread's CPU clock */
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* The first thread may be amid a change of a table, for which it took no lock. That is over once it
 * has slept or has run for a moment. Having it say so would cost every call. */
static void start_locking(uint32_t first) {
	enum { MOMENT = 20000, TRIES = 1000 };
	__atomic_store_n(&mt.concurrent, true, __ATOMIC_SEQ_CST);
	int64_t before = cpu_time_of(first);
	for (int i = 0; i < TRIES && is_runnable(first) && cpu_time_of(first) - before < MOMENT; i++) nanosleep(&(struct timespec){0, MOMENT}, NULL);
}

void mt_admit_thread(const struct call *c) {
	int cancelling;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
	pthread_mutex_lock(&mt_mutex);
	uint32_t level = LOAD(mt.header->threading);
	if (level && level < MULTIPLE) {
		PUBLISH(mt.restricted, true);
		/* Giving this thread its ring takes longer than most calls. */
		if (c->class != BOOKKEEPING) self.met = call_beside(NULL);
	}
	if (mt_threads[0] && !LOAD(mt_threads[0]->exited) && !LOAD(mt.concurrent)) start_locking(mt_threads[0]->tid);
	pthread_mutex_unlock(&mt_mutex);
	pthread_setcancelstate(cancelling, NULL);
}

/* MPI_Abort ends the job from any thread. The calls that the standard allows at any level are not recorded. */
void mt_check_thread(const struct mt_thread *t, const struct mt_slot *slot, int class, bool of_session) {
	uint32_t level = LOAD(mt.header->threading);
	struct mt_side call = side_in(slot), met = self.met;
	self.met = NO_SIDE;
	if (of_session) PUBLISH(has_sessions, true);
	if (class == INIT && !of_session && !start.function) {
		start = call;
		self.is_main = true;
	}
	if (!level || class == ABORT || class == INIT || of_session) return;

	struct mt_side other = met.function ? met : call_beside(t);
	if (other.function == FUNC_MPI_Abort) other = NO_SIDE;
	if (level < MULTIPLE && other.function && self.overlaps < MOST_REPORTS) {
		self.overlaps++;
		mt_breach("threads-at-once", call, other, level);
	}
	/* The calls of a session may go on beside MPI_Finalize. */
	if (class == FINALIZE && level == MULTIPLE && other.function && !LOAD(has_sessions)) mt_breach("finalize-beside-call", call, other, level);
	if (self.is_main || !start.function) return;
	if (class == FINALIZE) {
		mt_breach("finalize-off-main-thread", call, start, level);
	} else if (level < SERIALIZED && self.strays < MOST_REPORTS) {
		self.strays++;
		mt_breach("call-off-main-thread", call, start, level);
	}
}
