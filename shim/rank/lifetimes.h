/* Which handles the program holds. A kind is one of those in layout.h. */
#ifndef MPITRACE_LIFETIMES_H
#define MPITRACE_LIFETIMES_H

#include "rank.h"

struct lifetime {
	enum { NEVER_SEEN, LIVE, FREED } state; /* only the latest frees are remembered */
	word made, freed;                       /* sites */
	uint16_t made_by, freed_by;             /* functions */
};
struct lifetime mt_lifetime(unsigned kind, word handle);

/* A handle that a call made or freed, and the variable that holds it. Site zero is the library itself. */
struct handle_change {
	unsigned kind;
	word handle, variable, site;
};
void mt_begin_lifetime(const struct call *c, struct handle_change made);
void mt_announce_free(unsigned kind, word handle); /* before the call, since another thread may get the handle next */
void mt_end_lifetime(const struct call *c, struct handle_change freed);
void mt_share_handle(const struct call *c, unsigned kind, word handle); /* a call may have returned a further reference */

#endif
