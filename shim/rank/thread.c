/* Each thread that calls MPI has a number and a ring, which pass to a later thread once it has exited. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "buffers.h"
#include "lifecycle.h"
#include "memory.h"
#include "ring.h"
#include "thread.h"
#include "windows.h"

static pthread_key_t thread_exit;
static __thread uint64_t exceptions __attribute__((tls_model("initial-exec")));

static struct mt_thread *claim_thread(void) {
	struct mt_thread *t = NULL;
	pthread_mutex_lock(&mt_mutex);
	for (uint32_t id = 0; !t && id < mt.header->threads; id++)
		if (LOAD(mt_threads[id]->exited)) t = mt_threads[id];
	if (!t && (t = mt_map_thread(mt.header->threads))) PUBLISH(mt_threads[t->id], t);
	if (t) {
		t->tid = syscall(SYS_gettid);
		t->exceptions = exceptions;
		PUBLISH(t->exited, 0);
		if (t->id == mt.header->threads) PUBLISH(mt.header->threads, t->id + 1);
	}
	pthread_mutex_unlock(&mt_mutex);
	return t;
}

static void release_thread(void *thread) {
	struct mt_thread *t = thread;
	if (mt.forked) return;
	if (t->polling) mt_flush_polls(t);
	mt_self = NULL;
	PUBLISH(t->open, 0);
	PUBLISH(t->exited, 1);
}

/* Only the thread that starts MPI asks the C++ runtime, which may take the loader's lock to answer. */
void mt_watch_threads(void) {
	pthread_key_create(&thread_exit, release_thread);
	void *(*globals)(void) = dlsym(RTLD_DEFAULT, "__cxa_get_globals");
	if (globals) exceptions = (word)globals();
	else dlerror(); /* or the program would find ours */
}

/* A nested call lies deeper in the stack than the open one, whose return address is still in place.
 * Otherwise an exception or a longjmp out of an error handler has left the open call. */
__attribute__((no_sanitize_address)) static bool was_abandoned(const struct mt_thread *t, uint64_t frame) {
	return frame >= t->frame || *(const word *)t->frame != t->frame_mark;
}

/* Handles a thread's first call, and a call made while one is open. Returns NULL if the call is
 * not to be recorded. */
struct mt_thread *mt_enter_first_or_nested(const struct call *c, const word *a, uint64_t frame) {
	static __thread bool refused __attribute__((tls_model("initial-exec")));
	struct mt_thread *t = mt_self;
	if (mt.forked || refused) return NULL;
	if (t) {
		if (was_abandoned(t, frame)) {
			PUBLISH(t->open, 0);
			return t;
		}
		if (mt.checking) mt_buffers_nested(c, a);
		if (c->class == ABORT) mt_before_lifecycle_call(c, a);
		if (c->win || c->oldwin) mt_windows_miss(t, c, a);
		return NULL;
	}
	int saved_errno = errno;
	mt_admit_thread(c);
	if ((mt_self = t = claim_thread())) {
		pthread_setspecific(thread_exit, t);
	} else {
		refused = true;
		mark_inexact();
	}
	errno = saved_errno;
	return t;
}

void *mt_grow_scratch(struct mt_thread *t, size_t size) {
	void *larger = realloc((void *)t->scratch, 2 * size);
	if (!larger) {
		mark_inexact();
		return NULL;
	}
	t->scratch = (word)larger;
	t->room = 2 * size;
	return larger;
}
