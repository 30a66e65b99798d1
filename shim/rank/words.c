#include "words.h"

void mt_append(struct words *list, uint64_t value) {
	if (list->length == list->capacity) {
		uint64_t *larger = realloc(list->at, 8 * (2 * list->capacity + 64));
		if (!larger) {
			list->failed = true;
			return;
		}
		list->at = larger;
		list->capacity = 2 * list->capacity + 64;
	}
	list->at[list->length++] = value;
}
