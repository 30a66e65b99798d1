#ifndef MPITRACE_COMMS_H
#define MPITRACE_COMMS_H

#include "objects.h"

struct target {
	unsigned kind;
	word handle;
};
struct target mt_target(const struct call *c, const word *a); /* the communicator, window or file */
struct comm *mt_comm_of(struct target target);
void mt_add_world(word group);
void mt_add_comm(word handle, uint64_t seed);
void mt_add_created(const struct call *c, const word *a, struct comm *parent, word site);
void mt_forget_comm(struct target freed, uint64_t id);
void mt_name(uint64_t id, const char *name);
void mt_note_copy(uint64_t id, uint64_t parent, unsigned kind, word site);

#endif
