/* A cache of costly answers that all threads share without a lock. Any entry may be lost. */
#ifndef MPITRACE_MEMO_H
#define MPITRACE_MEMO_H

#include "rank.h"

enum { MEMO_BITS = 12 };

/* These keep apart the keys of answers about one address. */
enum { MEMO_BINDING = 1, MEMO_UNWIND_RULE, MEMO_STACK_PAGE, MEMO_IN_LIBRARY };

/* check is key ^ value, so that halves of two writes match no key. */
extern struct memo {
	uint64_t check, value;
} mt_memos[1 << MEMO_BITS];

INLINE uint64_t memo_in(struct memo *m, uint64_t key) {
	uint64_t value = LOAD(m->value);
	return (LOAD(m->check) ^ value) == key ? value : 0;
}

/* Returns zero if the key is not there. */
INLINE uint64_t recall(uint64_t key) {
	size_t home = key >> (64 - MEMO_BITS);
	uint64_t value = memo_in(&mt_memos[home], key);
	return likely(value) ? value : memo_in(&mt_memos[home ^ 1], key);
}

uint64_t mt_memorize(uint64_t key, uint64_t value); /* returns value */

#endif
