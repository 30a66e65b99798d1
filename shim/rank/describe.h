#ifndef MPITRACE_DESCRIBE_H
#define MPITRACE_DESCRIBE_H

#include "objects.h"
#include "words.h"

/* A signature with its lists: sizes per peer to send and to receive, then a group's strides. */
struct description {
	struct mt_signature signature;
	struct comm *comm;
	struct words lists;
	size_t sends, receives;
};
void mt_describe(struct description *d, const struct call *c, const word *a, word site);

#endif
