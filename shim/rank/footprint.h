/* The bytes that a count of a datatype covers, without its holes. Known only under --check. */
#ifndef MPITRACE_FOOTPRINT_H
#define MPITRACE_FOOTPRINT_H

#include "rank.h"

struct run {
	int64_t start, length;
};

struct footprint {
	struct run *runs;
	size_t count, room;
	bool unknown;         /* a type was not understood, or the runs are too many */
	bool overlaps_itself; /* set by mt_settle */
};

void mt_cover(struct footprint *f, int64_t base, int64_t count, word type);
bool mt_settle(struct footprint *f); /* sorts and merges the runs; false if they are unknown */
struct footprint mt_shifted(const struct footprint *f, int64_t by);
void mt_drop_footprint(struct footprint *f);

void mt_add_type_map(const struct call *c, const word *a); /* after a call that has returned a type */
void mt_forget_type_map(word type);

#endif
