#include "memo.h"

struct memo mt_memos[1 << MEMO_BITS];

uint64_t mt_memorize(uint64_t key, uint64_t value) {
	size_t home = key >> (64 - MEMO_BITS);
	struct memo *first = &mt_memos[home], *second = &mt_memos[home ^ 1];
	if (LOAD(first->value)) {
		PUBLISH(second->value, LOAD(first->value));
		PUBLISH(second->check, LOAD(first->check));
	}
	PUBLISH(first->value, value);
	PUBLISH(first->check, key ^ value);
	return value;
}
