#ifndef MPITRACE_MEMORY_H
#define MPITRACE_MEMORY_H

#include "rank.h"

const char *mt_make_memory(bool counter);
void mt_free_memory(void);
bool mt_reserve(size_t offset, size_t size);
struct mt_thread *mt_map_thread(uint32_t id); /* NULL without memory */

/* A descriptor that the program may close, and whose number it may then reuse. */
struct kept_fd {
	int fd;
	dev_t device;
	ino_t inode;
};
struct kept_fd mt_keep_fd(int fd); /* which may give it another number */
bool mt_fd_unchanged(struct kept_fd kept);
extern struct kept_fd mt_memory;

#endif
