#ifndef MPITRACE_MUTEX_H
#define MPITRACE_MUTEX_H

#include <pthread.h>

/* Guards what threads share: objects, notes, requests and skipped calls. Never held across MPI. */
extern pthread_mutex_t mt_mutex;

#endif
