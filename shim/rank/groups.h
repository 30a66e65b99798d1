#ifndef MPITRACE_GROUPS_H
#define MPITRACE_GROUPS_H

#include "objects.h"
#include "words.h"

extern word mt_world_group; /* 0 while there is none */
int mt_append_group(struct words *list, word group);
void mt_append_neighbors(struct words *list, word handle, struct comm *comm);

#endif
