/* Which partitions of a partitioned send have been marked ready since its start. The bits are the
 * rank's own. The request's place shows the agent how many are missing, and the first of those. */
#include "partitions.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "objects.h"
#include "requests.h"

enum { FIRST_BITS = 24 }; /* as in trace.Request.Unready */

bool mt_has_partitions;

static size_t bitmap_size(uint32_t partitions) { return (partitions + 7) / 8; }

static void show(word handle, const struct partitions *p) {
	uint32_t before, number = find_request(handle, &before);
	if (number) PUBLISH(mt.requests[number].place, p->unready ? (uint64_t)p->unready << FIRST_BITS | p->first_unready : 0);
}

void mt_add_partitions(word handle, int partitions) {
	int saved_errno = errno;
	mt_has_partitions = true;
	mt_forget_partitions(handle);
	uint8_t *ready = partitions > 0 && partitions < 1 << FIRST_BITS ? malloc(bitmap_size(partitions)) : NULL;
	union object *object = ready ? mt_remember(PARTITIONS, handle) : NULL;
	if (object)
		object->partitions = (struct partitions){.ready = ready, .all = partitions};
	else
		free(ready);
	errno = saved_errno;
}

void mt_forget_partitions(word handle) {
	union object *object = mt_find(PARTITIONS, handle);
	if (!object) return;
	free(object->partitions.ready);
	mt_forget(PARTITIONS, handle);
}

void mt_start_partitions(word handle) {
	union object *object = mt_find(PARTITIONS, handle);
	if (!object) return;
	struct partitions *p = &object->partitions;
	memset(p->ready, 0, bitmap_size(p->all));
	p->unready = p->all;
	p->first_unready = 0;
	show(handle, p);
}

static bool is_ready(const struct partitions *p, uint32_t i) { return p->ready[i / 8] >> i % 8 & 1; }

static void mark(struct partitions *p, uint32_t i) {
	if (i >= p->all || !p->unready || is_ready(p, i)) return;
	p->ready[i / 8] |= 1 << i % 8;
	p->unready--;
	while (p->unready && is_ready(p, p->first_unready)) p->first_unready++;
}

void mt_mark_ready(const struct call *c, const word *a) {
	bool locked = lock_shared();
	union object *object = mt_find(PARTITIONS, HANDLE(partitioned));
	if (object) {
		struct partitions *p = &object->partitions;
		if (c->partitions) {
			for (int i = 0; ARG(partitions) && i < INT(n); i++) mark(p, ((const int *)ARG(partitions))[i]);
		} else {
			for (uint32_t i = INT(first), last = c->last ? INT(last) : INT(first); i <= last && last < p->all; i++) mark(p, i);
		}
		show(HANDLE(partitioned), p);
	}
	unlock_shared(locked);
}
