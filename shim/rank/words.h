/* A list of 64-bit words that grows. */
#ifndef MPITRACE_WORDS_H
#define MPITRACE_WORDS_H

#include "rank.h"

struct words {
	uint64_t *at;
	size_t length, capacity;
	bool failed;
};
void mt_append(struct words *list, uint64_t value);

#endif
