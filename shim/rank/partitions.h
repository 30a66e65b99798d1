/* The partitions of partitioned sends. The caller of all but mt_mark_ready holds the lock. */
#ifndef MPITRACE_PARTITIONS_H
#define MPITRACE_PARTITIONS_H

#include "call.h"

extern bool mt_has_partitions; /* the rank has made such a send */

void mt_add_partitions(word handle, int partitions);
void mt_start_partitions(word handle);
void mt_forget_partitions(word handle);

/* Comes before the library's call, after which another thread may end the request and start it again. */
void mt_mark_ready(const struct call *c, const word *a);

#endif
