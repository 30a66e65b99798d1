/* A type's map is worked out from its constructor's arguments, as it is made. */
#include "footprint.h"

#include "objects.h"
#include "types.h"

enum { MAX_RUNS = 1 << 18, MAX_HELD_RUNS = 1 << 21 };

struct type_map {
	struct footprint one; /* of one element */
	int64_t extent;
};

static size_t held_runs; /* in all footprints */

/* A program's counts and strides may be anything, so sums wrap. */
static int64_t offset(int64_t base, int64_t steps, int64_t stride) { return (uint64_t)base + (uint64_t)steps * stride; }
static int64_t end_of(struct run r) { return r.start + r.length; }

static bool grow(struct footprint *f) {
	size_t room = f->room ? 2 * f->room : 2;
	if (room > MAX_RUNS || LOAD(held_runs) + room > MAX_HELD_RUNS) return false;
	struct run *runs = realloc(f->runs, room * sizeof *runs);
	if (!runs) return false;
	__atomic_add_fetch(&held_runs, room - f->room, __ATOMIC_RELAXED);
	f->runs = runs;
	f->room = room;
	return true;
}

void mt_drop_footprint(struct footprint *f) {
	__atomic_sub_fetch(&held_runs, f->room, __ATOMIC_RELAXED);
	free(f->runs);
	*f = (struct footprint){0};
}

static void append(struct footprint *f, int64_t start, int64_t length) {
	const int64_t far = 1LL << 61;
	if (start < -far || start > far || length <= 0 || length > far)
		f->unknown = true;
	else if (f->count && end_of(f->runs[f->count - 1]) == start)
		f->runs[f->count - 1].length += length;
	else if (f->count < f->room || grow(f))
		f->runs[f->count++] = (struct run){start, length};
	else
		f->unknown = true;
}

static void repeat(struct footprint *f, int64_t base, int64_t count, const struct type_map *map) {
	if (!count) return;
	if (!map || count < 0) {
		f->unknown = true;
		return;
	}
	const struct footprint *one = &map->one;
	if (one->count == 1 && one->runs->length == map->extent) {
		append(f, offset(base, 1, one->runs->start), offset(0, count, map->extent));
		return;
	}
	for (int64_t i = 0; i < count && one->count && !f->unknown; i++)
		for (const struct run *r = one->runs; r < one->runs + one->count; r++)
			append(f, offset(offset(base, i, map->extent), 1, r->start), r->length);
}

struct footprint mt_shifted(const struct footprint *f, int64_t by) {
	struct footprint shifted = {0};
	repeat(&shifted, by, 1, &(struct type_map){.one = *f});
	return shifted;
}

void mt_forget_type_map(word type) {
	bool locked = lock_shared();
	union object *object = mt_find(TYPE_MAP, type);
	if (object) {
		mt_drop_footprint(&((struct type_map *)object->own)->one);
		free(object->own);
		mt_forget(TYPE_MAP, type);
	}
	unlock_shared(locked);
}

/* Takes over the footprint, and keeps it if it has as many bytes as the library says. */
static const struct type_map *keep(word type, struct footprint one, struct mt_datatype shape) {
	int64_t size = 0;
	for (size_t i = 0; i < one.count; i++) size = offset(size, 1, one.runs[i].length);
	mt_forget_type_map(type);
	struct type_map *map = !one.unknown && size == shape.size ? malloc(sizeof *map) : NULL;
	union object *object = map ? mt_remember(TYPE_MAP, type) : NULL;
	if (!object) {
		free(map);
		mt_drop_footprint(&one);
		return NULL;
	}
	*map = (struct type_map){one, shape.extent};
	return object->own = map;
}

/* This is the whole of a type only if it has no holes, which keep finds out. */
static void cover_span(struct footprint *f, word type) {
	int64_t first, end;
	if (mt_span(type, 1, &first, &end)) append(f, first, end - first);
}

/* The caller holds the lock, and has had the type measured before it took that. */
static const struct type_map *map_of(word type) {
	union object *object = mt_find(TYPE_MAP, type);
	if (object) return object->own;
	struct mt_datatype shape;
	if (!mt_is_predefined_type(type) || !mt_datatype(type, &shape) || !shape.blocks) return NULL;
	struct footprint one = {0};
	if (shape.size) append(&one, 0, shape.size);
	return keep(type, one, shape);
}

void mt_cover(struct footprint *f, int64_t base, int64_t count, word type) {
	if (!count) return;
	mt_datatype(type, &(struct mt_datatype){0});
	bool locked = lock_shared();
	repeat(f, base, count, map_of(type));
	unlock_shared(locked);
}

static bool counts_in_bytes(const struct call *c) {
	switch (c->plain) {
	case FUNC_MPI_Type_vector: case FUNC_MPI_Type_indexed: case FUNC_MPI_Type_create_indexed_block: return false;
	default: return true;
	}
}

static int64_t start_of_block(const struct call *c, const word *a, int64_t i, int64_t extent) {
	if (counts_in_bytes(c)) return c->stride ? offset(0, i, ARG(stride)) : ((const int64_t *)ARG(offsets))[i];
	return offset(0, c->stride ? offset(0, i, COUNT(stride)) : COUNT_AT(offsets, i), extent);
}

static void cover_blocks(struct footprint *f, const struct call *c, const word *a, const struct type_map *old) {
	for (int64_t i = 0; i < COUNT(blocks) && !f->unknown; i++) {
		int64_t length = c->counts ? COUNT_AT(counts, i) : c->lengths ? COUNT_AT(lengths, i) : COUNT(length);
		if (c->types && length) old = map_of(handle_at(ARG(types), i));
		repeat(f, start_of_block(c, a, i, old ? old->extent : 0), length, old);
	}
}

/* Goes from the slowest dimension to the fastest. The base counts elements. */
static void cover_subarray(struct footprint *f, const struct call *c, const word *a, const struct type_map *old, int depth, int64_t base) {
	int d = INT(order) == mt_abi.order_c ? depth : INT(dims) - 1 - depth;
	int64_t first = offset(COUNT_AT(starts, d), base, COUNT_AT(sizes, d));
	if (depth == INT(dims) - 1)
		repeat(f, offset(0, first, old->extent), COUNT_AT(subsizes, d), old);
	else
		for (int64_t i = 0; i < COUNT_AT(subsizes, d) && !f->unknown; i++) cover_subarray(f, c, a, old, depth + 1, offset(first, i, 1));
}

void mt_add_type_map(const struct call *c, const word *a) {
	word type = handle_at(ARG(newtype), 0);
	struct mt_datatype shape;
	if (c->plain == FUNC_MPI_Type_commit || !mt_datatype(type, &shape)) return;
	bool locked = lock_shared();
	struct footprint one = {0};
	const struct type_map *old = c->type ? map_of(HANDLE(type)) : NULL;
	if (!shape.size || c->plain == FUNC_MPI_Type_create_darray || (!c->type && !c->types))
		cover_span(&one, type);
	else if (c->blocks)
		cover_blocks(&one, c, a, old);
	else if (!c->dims)
		repeat(&one, 0, c->length ? COUNT(length) : 1, old);
	else if (old && INT(dims) > 0)
		cover_subarray(&one, c, a, old, 0, 0);
	keep(type, one, shape);
	unlock_shared(locked);
}

static void sift_down(struct run *runs, size_t at, size_t count) {
	struct run sinking = runs[at];
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		if (child + 1 < count && runs[child + 1].start > runs[child].start) child++;
		if (runs[child].start <= sinking.start) break;
		runs[at] = runs[child];
	}
	runs[at] = sinking;
}

/* A heapsort, because qsort allocates from the program's heap. */
static void sort(struct run *runs, size_t count) {
	size_t sorted = 1;
	while (sorted < count && runs[sorted - 1].start <= runs[sorted].start) sorted++;
	if (sorted >= count) return;
	for (size_t i = count / 2; i--;) sift_down(runs, i, count);
	while (--count) {
		struct run largest = runs[0];
		runs[0] = runs[count];
		runs[count] = largest;
		sift_down(runs, 0, count);
	}
}

bool mt_settle(struct footprint *f) {
	if (f->unknown) return false;
	sort(f->runs, f->count);
	size_t kept = 0;
	for (size_t i = 0; i < f->count; i++) {
		struct run r = f->runs[i], *last = kept ? &f->runs[kept - 1] : NULL;
		if (!last || r.start > end_of(*last)) {
			f->runs[kept++] = r;
			continue;
		}
		if (r.start < end_of(*last)) f->overlaps_itself = true;
		if (end_of(r) > end_of(*last)) last->length = end_of(r) - last->start;
	}
	f->count = kept;
	return true;
}
