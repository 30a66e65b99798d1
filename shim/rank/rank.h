/* The state of a traced process, and what its parts offer each other off the per-call path. */
#ifndef MPITRACE_RANK_H
#define MPITRACE_RANK_H

#include <pthread.h>
#include <sys/types.h>
#include <time.h>

#include "../limits/shortage.h"
#include "../shm/layout.h"
#include "api.h"
#include "call.h"
#include "heap.h"

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define PUBLISH(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)

extern struct rank {
	void *const *next;
	fortran_site_function *fortran_site;
	uint64_t epoch; /* part of every cache key; changes when a handle changes its meaning */
	struct mt_request *requests;
	struct mt_header *header;
	bool counter;    /* as in the header */
	bool concurrent; /* threads may be in MPI at the same time */
	bool forked;     /* this is a child of the rank, and records nothing */
} mt;

extern __thread struct mt_thread *mt_self __attribute__((tls_model("initial-exec")));

/* Guards what threads share: objects, notes, requests and skipped calls. Never held across MPI. */
extern pthread_mutex_t mt_mutex;
INLINE bool lock_shared(void) {
	if (likely(!__atomic_load_n(&mt.concurrent, __ATOMIC_RELAXED))) return false;
	pthread_mutex_lock(&mt_mutex);
	return true;
}
INLINE void unlock_shared(bool locked) {
	if (unlikely(locked)) pthread_mutex_unlock(&mt_mutex);
}

INLINE uint64_t ticks(void) {
	if (likely(mt.counter)) {
#if defined(__x86_64__)
		return __builtin_ia32_rdtsc();
#else
		uint64_t now;
		__asm__ volatile("mrs %0, cntvct_el0" : "=r"(now));
		return now;
#endif
	}
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* The offset keeps equal arguments from cancelling out, which would give 1, the id of MPI_COMM_WORLD. */
INLINE uint64_t mix(uint64_t hash, uint64_t value) {
	hash = ((hash + 0x94d049bb133111eb) ^ value) * 0x9e3779b97f4a7c15;
	return (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9 + 1;
}

static inline uint64_t mix_words(uint64_t hash, const void *data, size_t words) {
	for (size_t i = 0; i < words; i++) {
		uint64_t value;
		__builtin_memcpy(&value, (const char *)data + 8 * i, 8);
		hash = mix(hash, value);
	}
	return hash;
}

static inline void mark_inexact(void) { PUBLISH(mt.header->inexact, 1); }

/* setup.c. A step of the set-up returns NULL, or the reason why the rank must run untraced. */
__attribute__((format(printf, 1, 2))) const char *mt_failure(const char *format, ...); /* valid until the next */

/* spawn.c */
const char *mt_spawn_agent(const char *path, char *const *environment, const char *mode, int socket, int memory);

/* memory.c */
const char *mt_make_memory(bool counter);
void mt_free_memory(void);
bool mt_reserve(size_t offset, size_t size);
struct mt_thread *mt_enter_unusually(const struct call *c, const word *a, uint64_t frame);
void *mt_grow_scratch(struct mt_thread *t, size_t size);

/* A descriptor that the program may close, and whose number it may then reuse. */
struct kept_fd {
	int fd;
	dev_t device;
	ino_t inode;
};
struct kept_fd mt_keep(int fd); /* which may give it another number */
bool mt_still_ours(struct kept_fd kept);
extern struct kept_fd mt_memory;

/* notes.c */
void mt_note(unsigned kind, const void *fixed, size_t fixed_words, const void *rest, size_t rest_bytes);
void mt_note_module(word address);

/* lifecycle.c */
void mt_watch_process(void);
void mt_before_unusual(const struct call *c, const word *a);
void mt_after_unusual(const struct call *c, const word *a);

/* agent.c */
const char *mt_configure_agent(const struct preload *preload);
const char *mt_meet_agent(void);
bool mt_tell_agent(char request);
void mt_await_flush(void);
void mt_drop_agent(void);

/* ring.c */
struct words {
	uint64_t *at;
	size_t length, capacity;
	bool failed;
};
void mt_append(struct words *list, uint64_t value);

/* A signature with its lists: sizes per peer to send and to receive, then a group's strides. */
struct description {
	struct mt_signature signature;
	struct comm *comm;
	struct words lists;
	size_t sends, receives;
};
struct mt_slot *mt_define(struct mt_thread *t, const struct call *c, const word *a, word site, uint64_t key);
bool mt_make_room(struct mt_thread *t, struct mt_slot *slot, size_t words);
void mt_flush_polls(struct mt_thread *t);
void mt_skip(struct mt_skip_key key, uint64_t count, uint64_t elapsed);

/* describe.c */
void mt_describe(struct description *d, const struct call *c, const word *a, word site);

#endif
