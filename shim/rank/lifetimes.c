/* Follows handles from the call that makes them to the one that frees them. Libraries return the
 * same group again, so a group may have many references. Any other new handle is the only one. */
#include "lifetimes.h"

#include "origins.h"

enum { BUCKET_BITS = 12, FREED_BITS = 11, MAX_RECORDS = 16384 };

/* The references to one handle that one site holds. Chains have the newest first. */
static struct record {
	struct record *next;
	struct mt_origin *origin;
	word handle, variable, site;
	uint32_t references;
	uint16_t function;
	uint8_t kind;
	bool freeing;
} *buckets[1 << BUCKET_BITS], *unused;
static unsigned records;
static bool overflowed; /* some live handles have no record */

static struct freed {
	word handle, made, freed;
	uint16_t made_by, freed_by, kind;
} latest_freed[1 << FREED_BITS];

static struct record **chain_of(unsigned kind, word handle) { return &buckets[mix(kind, handle) >> (64 - BUCKET_BITS)]; }

static struct freed *freed_place(unsigned kind, word handle) { return &latest_freed[mix(kind, handle) >> (64 - FREED_BITS)]; }

static struct freed *find_freed(unsigned kind, word handle) {
	struct freed *f = freed_place(kind, handle);
	return handle && f->handle == handle && f->kind == kind ? f : NULL;
}

static void forget_free(unsigned kind, word handle) {
	struct freed *f = find_freed(kind, handle);
	if (f) f->handle = 0;
}

/* Goes on to the link to the next record of the handle, or to the end of the chain. */
static struct record **seek(struct record **link, unsigned kind, word handle) {
	while (*link && ((*link)->handle != handle || (*link)->kind != kind)) link = &(*link)->next;
	return link;
}

static struct record **first_of(unsigned kind, word handle) { return seek(chain_of(kind, handle), kind, handle); }

static struct record **next_after(struct record *r) { return seek(&r->next, r->kind, r->handle); }

static void drop(struct record **link) {
	struct record *r = *link;
	*link = r->next;
	r->next = unused;
	unused = r;
	records--;
}

static void forget(unsigned kind, word handle) {
	for (struct record **link = first_of(kind, handle); *link; link = seek(link, kind, handle)) {
		count_freed((*link)->origin, (*link)->references);
		drop(link);
	}
	forget_free(kind, handle);
}

/* Gives up the record of a handle whose site holds many. Their number stays known. */
static void make_room(void) {
	enum { MANY = MAX_RECORDS / MT_MAX_ORIGINS, TRIES = 64 };
	static unsigned bucket;
	overflowed = true;
	for (int tries = 0; tries < TRIES; tries++) {
		for (struct record **link = &buckets[bucket++ % (1 << BUCKET_BITS)]; *link; link = &(*link)->next) {
			if (!(*link)->origin || (*link)->origin->live < MANY) continue;
			(*link)->origin->unfollowed += (*link)->references;
			drop(link);
			return;
		}
	}
}

static struct record *new_record(void) {
	if (records == MAX_RECORDS) make_room();
	struct record *r = unused;
	if (r)
		unused = r->next;
	else if (records == MAX_RECORDS || !(r = malloc(sizeof *r)))
		return NULL;
	records++;
	return r;
}

static void add_reference(const struct call *c, struct handle_change made, struct mt_origin *origin) {
	bool locked = lock_shared();
	struct record **link = first_of(made.kind, made.handle), *r;
	while (*link && ((*link)->origin != origin || (*link)->site != made.site)) link = next_after(*link);
	uint32_t earlier = *link ? (*link)->references : 0;
	if (*link) drop(link);
	if ((r = new_record())) {
		link = chain_of(made.kind, made.handle);
		*r = (struct record){*link, origin, made.handle, made.variable, made.site, earlier + 1, c->func, made.kind, false};
		*link = r;
	} else {
		overflowed = true;
		count_freed(origin, 1);
	}
	forget_free(made.kind, made.handle);
	unlock_shared(locked);
}

void mt_begin_lifetime(const struct call *c, struct handle_change made) {
	if (made.kind != MT_HANDLE_GROUP) {
		bool locked = lock_shared();
		forget(made.kind, made.handle);
		unlock_shared(locked);
		if (!made.site) return;
	}
	add_reference(c, made, made.site ? mt_count_made(c, made.kind, made.site) : NULL);
}

/* The reference counts as the library's, so it is never taken for a leak. */
void mt_share_handle(const struct call *c, unsigned kind, word handle) {
	bool locked = lock_shared();
	if (*first_of(kind, handle)) add_reference(c, (struct handle_change){.kind = kind, .handle = handle}, NULL);
	forget_free(kind, handle);
	unlock_shared(locked);
}

void mt_announce_free(unsigned kind, word handle) {
	bool locked = lock_shared();
	for (struct record *r = *first_of(kind, handle); r; r = *next_after(r)) r->freeing = true;
	unlock_shared(locked);
}

/* The library gives back its own reference, and the program the one in that variable, or else its newest. */
static struct record **given_back(struct handle_change freed) {
	struct record **newest = first_of(freed.kind, freed.handle), **best = NULL;
	for (struct record **link = newest; *link; link = next_after(*link)) {
		if (!(*link)->site != !freed.site) continue;
		if ((*link)->variable == freed.variable) return link;
		if (!best) best = link;
	}
	return best ? best : newest;
}

void mt_end_lifetime(const struct call *c, struct handle_change freed) {
	bool locked = lock_shared();
	struct record **link = given_back(freed), *r = *link;
	if (r && (r->freeing || freed.kind == MT_HANDLE_GROUP)) {
		/* What the library frees, it may have had a reference of its own to. */
		bool certain = freed.site && r->site && !(overflowed && freed.kind == MT_HANDLE_GROUP);
		if (certain) *freed_place(r->kind, r->handle) = (struct freed){r->handle, r->site, freed.site, r->function, c->func, r->kind};
		else forget_free(r->kind, r->handle);
		count_freed(r->origin, 1);
		if (!--r->references) drop(link);
	} else if (!r && overflowed && freed.site) {
		mt_count_unfollowed_freed(freed.kind);
	}
	unlock_shared(locked);
}

struct lifetime mt_lifetime(unsigned kind, word handle) {
	struct lifetime known = {0};
	if (LOAD(mt.header->inexact)) return known;
	bool locked = lock_shared();
	const struct record *r = *first_of(kind, handle);
	const struct freed *f = find_freed(kind, handle);
	if (r)
		known = (struct lifetime){.state = LIVE, .made = r->site, .made_by = r->function};
	else if (f)
		known = (struct lifetime){FREED, f->made, f->freed, f->made_by, f->freed_by};
	unlock_shared(locked);
	return known;
}
