#ifndef MPITRACE_ORIGINS_H
#define MPITRACE_ORIGINS_H

#include "rank.h"

/* Counts a handle that the thread's open call has made. Returns NULL if there is no room. The caller
 * must not hold the lock, since this may ask the loader. */
struct mt_origin *mt_count_made(const struct call *c, unsigned kind, word site);

/* The caller of these holds the lock. */
INLINE void count_freed(struct mt_origin *origin, uint32_t count) {
	if (origin) PUBLISH(origin->live, origin->live - count);
}
void mt_count_unfollowed_freed(unsigned kind);

#endif
