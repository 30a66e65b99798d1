/* Looks at the program's buffers. What is learnt of their contents stays in the rank. Both
 * functions return false if the memory can't be read, and need the lock. */
#ifndef MPITRACE_CONTENTS_H
#define MPITRACE_CONTENTS_H

#include "footprint.h"

bool mt_checksum(const struct footprint *f, uint64_t *sum);

/* The first bytes of a buffer that the library is to fill. It may do so at any moment, even from
 * another process, but gives each byte one value. So only a second change is someone else's. */
struct watch {
	size_t size;
	bool begun, written_twice;
	uint8_t bytes[]; /* as last seen, and then whether each has changed */
};

size_t mt_watched_size(const struct footprint *f);
bool mt_look_again(const struct footprint *f, struct watch *w);

#endif
