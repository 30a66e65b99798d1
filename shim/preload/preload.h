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

/* Loads the shim and leaves the process as it was. On failure, warns and returns NULL. */
const struct shim *load_shim(const struct preload *preload);

/* Stops the threads that run the library which holds go_code. The caller restores SIGURG. */
void park_go_threads(void *go_code);

/* Makes weak references to MPI functions that only this library defines read as NULL again. */
void hide_missing_functions(void);

#pragma GCC visibility pop

#endif
