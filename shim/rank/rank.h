/* The state of a traced process. Calls between the files of this folder go one way: see layers_test.go. */
#ifndef MPITRACE_RANK_H
#define MPITRACE_RANK_H

#include <sys/types.h>
#include <time.h>

#include "../limits/shortage.h"
#include "../shm/layout.h"
#include "api.h"
#include "call.h"
#include "heap.h"
#include "mutex.h"

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define PUBLISH(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)

extern struct rank {
	void *const *next;
	site_function *find_site; /* only where Fortran or Python is in use, or under --check */
	uint64_t epoch; /* part of every cache key; changes when a handle changes its meaning */
	struct mt_request *requests;
	struct mt_header *header;
	bool counter;    /* as in the header */
	bool concurrent; /* threads may be in MPI at the same time */
	bool restricted; /* a second thread has called MPI below MPI_THREAD_MULTIPLE */
	bool checking;   /* as in the header */
	bool forked;     /* this is a child of the rank, and records nothing */
} mt;

extern __thread struct mt_thread *mt_self __attribute__((tls_model("initial-exec")));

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

/* Says what went uncounted, where that is less than mark_inexact gives up. */
static inline void mark_uncounted(uint32_t what) { __atomic_or_fetch(&mt.header->uncounted, what, __ATOMIC_RELEASE); }

/* A step of the set-up returns NULL, or the reason why the rank must run untraced. */
__attribute__((format(printf, 1, 2))) const char *mt_failure(const char *format, ...); /* valid until the next */

#endif
