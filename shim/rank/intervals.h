/* A set of address ranges, in which one that overlaps a given range is found in logarithmic time. */
#ifndef MPITRACE_INTERVALS_H
#define MPITRACE_INTERVALS_H

#include "rank.h"

struct interval {
	int64_t start, end;
	void *owner;
	struct interval *left, *right;
	int64_t reach; /* the greatest end in its subtree */
};

/* Both return the new root. */
struct interval *mt_insert_interval(struct interval *root, struct interval *added);
struct interval *mt_remove_interval(struct interval *root, struct interval *removed);

const struct interval *mt_find_overlap(const struct interval *root, int64_t start, int64_t end); /* or NULL */

#endif
