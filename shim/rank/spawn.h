#ifndef MPITRACE_SPAWN_H
#define MPITRACE_SPAWN_H

#include "rank.h"

/* The agent leads a process group, whose id goes to pid. */
const char *mt_spawn_agent(const char *path, char *const *environment, const char *mode, int socket, int memory, pid_t *pid);

#endif
