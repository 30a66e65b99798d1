#ifndef MPITRACE_THREAD_LEVEL_H
#define MPITRACE_THREAD_LEVEL_H

#include "rank.h"

extern struct mt_thread *mt_threads[MT_MAX_THREADS]; /* by number */

/* Comes before a thread's first call is recorded. */
void mt_admit_thread(const struct call *c);

/* Comes once a call is published as open: for all calls if mt.restricted, and else at the start and end of MPI. */
__attribute__((cold)) void mt_check_thread(const struct mt_thread *t, const struct mt_slot *slot, int class, bool of_session);

#endif
