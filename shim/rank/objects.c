/* The table from handles to objects. */
#include "objects.h"

#include <stdlib.h>

enum { BUCKET_BITS = 13 };

static struct entry {
	union object object;
	struct entry *next;
	word handle;
	unsigned kind;
} *buckets[1 << BUCKET_BITS], *unused;

static struct entry **link_to(unsigned kind, word handle) {
	struct entry **link = &buckets[mix(kind, handle) >> (64 - BUCKET_BITS)];
	while (*link && ((*link)->handle != handle || (*link)->kind != kind)) link = &(*link)->next;
	return link;
}

union object *mt_find(unsigned kind, word handle) {
	bool locked = lock_shared();
	struct entry *entry = *link_to(kind, handle);
	unlock_shared(locked);
	return entry ? &entry->object : NULL;
}

union object *mt_remember(unsigned kind, word handle) {
	bool locked = lock_shared();
	struct entry **link = link_to(kind, handle), *entry = *link;
	if (!entry) {
		entry = unused ? unused : malloc(sizeof *entry);
		if (unused) unused = unused->next;
		if (entry) *entry = (struct entry){.handle = handle, .kind = kind};
		*link = entry;
	}
	unlock_shared(locked);
	if (!entry) mark_inexact();
	return entry ? &entry->object : NULL;
}

void mt_forget(unsigned kind, word handle) {
	bool locked = lock_shared();
	struct entry **link = link_to(kind, handle), *entry = *link;
	if (entry) {
		*link = entry->next;
		entry->next = unused;
		unused = entry;
	}
	unlock_shared(locked);
}

/* The step must differ from every factor in key_of, or a later epoch would pass for a nearby site. */
void mt_invalidate_signatures(void) { __atomic_add_fetch(&mt.epoch, 0xd1342543de82ef95, __ATOMIC_RELAXED); }
