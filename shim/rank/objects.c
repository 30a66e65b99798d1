/* The table from handles to objects. */
#include "objects.h"

#include <stdlib.h>

enum { FIRST_BITS = 13, LONGEST_MEAN_CHAIN = 4 };

static struct entry {
	union object object;
	struct entry *next;
	word handle;
	unsigned kind;
} *first_buckets[1 << FIRST_BITS], **buckets = first_buckets, *unused;
static unsigned bits = FIRST_BITS;
static size_t entries;

static size_t place_of(unsigned kind, word handle, unsigned bucket_bits) { return mix(kind, handle) >> (64 - bucket_bits); }

/* A program may hold a million datatypes. Without memory, the chains grow instead. */
static void grow(void) {
	struct entry **larger = calloc((size_t)2 << bits, sizeof *larger);
	if (!larger) return;
	for (size_t i = 0; i < (size_t)1 << bits; i++) {
		for (struct entry *entry = buckets[i], *next; entry; entry = next) {
			struct entry **chain = &larger[place_of(entry->kind, entry->handle, bits + 1)];
			next = entry->next;
			entry->next = *chain;
			*chain = entry;
		}
	}
	if (buckets != first_buckets) free(buckets);
	buckets = larger;
	bits++;
}

static struct entry **link_to(unsigned kind, word handle) {
	struct entry **link = &buckets[place_of(kind, handle, bits)];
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
		if (entry && ++entries > (size_t)LONGEST_MEAN_CHAIN << bits) grow();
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
		entries--;
	}
	unlock_shared(locked);
}

/* The step must differ from every factor in key_of, or a later epoch would pass for a nearby site. */
void mt_invalidate_signatures(void) { __atomic_add_fetch(&mt.epoch, 0xd1342543de82ef95, __ATOMIC_RELAXED); }
