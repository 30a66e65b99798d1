/* What a rank knows of one of its windows. Threads change it under the shared lock. */
#ifndef MPITRACE_WINDOW_H
#define MPITRACE_WINDOW_H

#include "breach.h"
#include "objects.h"

enum { TARGET_LOCKED = 1, TARGET_EXCLUSIVE = 2, TARGET_STARTED = 4 };

struct window {
	bool open_to_all; /* any blocking access is in order, and changes nothing here */
	bool unsure;      /* a call went unseen, failed or broke a rule, so the epochs are unknown */
	bool fenced;      /* the last fence may have begun an epoch */
	bool locked_nobody; /* MPI_PROC_NULL has been locked */
	int size, locks, regions;
	uint64_t id, fences;
	/* The calls that began what is open now; a function of zero stands for none. */
	struct mt_side lock_all, start, post;
	struct mt_side unfenced; /* the first access since the last fence, of those that need the next */
	struct mt_side lock, fence; /* the latest, open or not */
	struct access_log *log;     /* under --check */
	struct window *next, **link;
	uint8_t targets[]; /* TARGET_ flags */
};

INLINE bool is_target(const struct window *w, int rank) { return (unsigned)rank < (unsigned)w->size; }

#endif
