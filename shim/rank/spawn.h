#ifndef MPITRACE_SPAWN_H
#define MPITRACE_SPAWN_H

#include "rank.h"

const char *mt_spawn_agent(const char *path, char *const *environment, const char *mode, int socket, int memory);

#endif
