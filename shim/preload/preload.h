/* The preloaded library reaches every shell and daemon of a job, so it is plain C on libc alone.
 * It forwards each MPI call, and loads the shim when a process starts MPI. */
#ifndef MPITRACE_PRELOAD_H
#define MPITRACE_PRELOAD_H

#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>

#include "../rank/api.h"

#pragma GCC visibility push(hidden)

/* The definition that a name would have without this library, or NULL. */
void *find_next(const char *name);
bool is_own_address(const void *address);

/* Whether the shim is worth loading. */
bool may_record(void);
/* Loads the shim. On failure it returns NULL, and warns if a command has asked for the recording. */
const struct shim *load_shim(const struct preload *preload);

void offer_tracer(pid_t tracer);
void watch_signals(signal_observer *observer);

/* Makes weak references to MPI functions that only this library defines read as NULL again. */
void hide_missing_functions(void);

#pragma GCC visibility pop

#endif
