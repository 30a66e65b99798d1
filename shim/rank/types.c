/* The size, shape and pattern of datatypes. */
#include <string.h>

#include "groups.h"
#include "types.h"

/* A freed type is kept while there are few: MPICH's handles are counted references, so a free may
 * not be the last, and a program that makes the same type for each message keeps its signatures. */
enum { TYPES_KEPT = 16384 };
static int known_types;

uint64_t mt_types_made;

static struct datatype with_bounds(word handle, struct mt_datatype shape, const struct pattern *pattern) {
	struct datatype type = {.shape = shape, .pattern = pattern};
	QUERY(Type_get_true_extent_x, handle, &type.first, &type.span);
	return type;
}

static void store(word handle, struct mt_datatype shape, const struct pattern *pattern) {
	struct datatype type = with_bounds(handle, shape, pattern);
	__atomic_add_fetch(&mt_types_made, 1, __ATOMIC_RELAXED);
	if (!mt_find(DATATYPE, handle)) __atomic_add_fetch(&known_types, 1, __ATOMIC_RELAXED);
	union object *object = mt_remember(DATATYPE, handle);
	bool locked = lock_shared();
	bool changed = object && (memcmp(&object->datatype.shape, &shape, sizeof shape) || object->datatype.pattern != pattern);
	if (object) object->datatype = type;
	unlock_shared(locked);
	if (changed) mt_invalidate_signatures();
}

void mt_free_datatype(word handle) {
	bool locked = lock_shared();
	union object *object = mt_find(DATATYPE, handle);
	if (object) object->datatype.freed = true;
	unlock_shared(locked);
	if (!object || __atomic_load_n(&known_types, __ATOMIC_RELAXED) <= TYPES_KEPT) return;
	mt_forget(DATATYPE, handle);
	__atomic_sub_fetch(&known_types, 1, __ATOMIC_RELAXED);
}

/* Its blocks are 1 if the type has no holes, and else 0. */
static struct mt_datatype measure(word handle) {
	struct mt_datatype shape = {0};
	int64_t lower, span = 0;
	QUERY(Type_size_x, handle, &shape.size);
	QUERY(Type_get_extent_x, handle, &lower, &shape.extent);
	QUERY(Type_get_true_extent_x, handle, &lower, &span);
	shape.blocks = span == shape.size;
	return shape;
}

static bool look_up(word handle, struct datatype *type) {
	union object *object = mt_find(DATATYPE, handle);
	if (object) {
		bool locked = lock_shared();
		*type = object->datatype;
		unlock_shared(locked);
		return true;
	}
	/* After MPI_Finalize a question would end the job, with a message about a call that it never made. */
	if (!LOAD(mt_world_group) || !mt_is_predefined_type(handle)) return false;
	struct mt_datatype shape = measure(handle);
	*type = with_bounds(handle, shape, mt_basic_pattern(handle, shape.size));
	if ((object = mt_remember(DATATYPE, handle))) {
		bool locked = lock_shared();
		object->datatype = *type;
		unlock_shared(locked);
	}
	return true;
}

bool mt_datatype(word handle, struct mt_datatype *shape) {
	struct datatype type;
	if (!look_up(handle, &type)) return false;
	*shape = type.shape;
	return true;
}

bool mt_span(word handle, int64_t count, int64_t *first, int64_t *end) {
	struct datatype type;
	int64_t last; /* where the last element begins; an extent may be negative */
	if (count <= 0 || !look_up(handle, &type) || type.freed || type.shape.size <= 0) return false;
	return !__builtin_mul_overflow(count - 1, type.shape.extent, &last) && !__builtin_add_overflow(type.first, last < 0 ? last : 0, first) &&
	       !__builtin_add_overflow(type.first, type.span, end) && !__builtin_add_overflow(*end, last > 0 ? last : 0, end);
}

const struct pattern *mt_pattern(word handle) {
	struct datatype type;
	return look_up(handle, &type) && !type.freed ? type.pattern : NULL;
}

uint32_t mt_basic_type_code(word handle) {
	const struct pattern *pattern = mt_pattern(handle);
	return pattern && pattern->length == 1 ? pattern->hash >> 32 | 1 : 0;
}

static const struct pattern *struct_pattern(const struct call *c, const word *a) {
	struct pattern_draft draft = {0};
	for (int64_t i = 0; i < COUNT(blocks); i++) {
		struct datatype member;
		if (!COUNT_AT(counts, i)) continue;
		if (!look_up(handle_at(ARG(types), i), &member) || member.freed) return NULL;
		mt_extend_pattern(&draft, member.pattern, (uint64_t)COUNT_AT(counts, i) * member.shape.size);
	}
	return mt_finish_pattern(&draft);
}

static bool is_dense(struct mt_datatype shape) { return shape.size == shape.extent && shape.blocks == 1; }

static int64_t struct_blocks(const struct call *c, const word *a) {
	int64_t blocks = 0;
	for (int64_t i = 0; i < COUNT(blocks); i++) {
		struct mt_datatype member;
		if (!mt_datatype(handle_at(ARG(types), i), &member)) return 0;
		blocks += is_dense(member) ? COUNT_AT(counts, i) > 0 : COUNT_AT(counts, i) * member.blocks;
	}
	return blocks;
}

/* A run takes in the fastest dimensions up to the first that is not taken whole. */
static int64_t subarray_blocks(const struct call *c, const word *a) {
	int64_t blocks = 1;
	bool in_run = true;
	for (int step = 0; step < INT(dims); step++) {
		int d = INT(order) == mt_abi.order_c ? INT(dims) - 1 - step : step;
		if (!in_run) blocks *= COUNT_AT(subsizes, d);
		in_run = in_run && COUNT_AT(subsizes, d) == COUNT_AT(sizes, d);
	}
	return blocks;
}

static int64_t count_blocks(const struct call *c, const word *a, int64_t size, struct mt_datatype old) {
	if (c->types) return struct_blocks(c, a);
	if (old.size <= 0) return 0;
	if (!is_dense(old)) return size / old.size * old.blocks;
	if (c->dims) return subarray_blocks(c, a);
	return c->blocks ? COUNT(blocks) : 0;
}

void mt_add_datatype(const struct call *c, const word *a) {
	word handle = handle_at(ARG(newtype), 0);
	struct mt_datatype shape = measure(handle), old = {0};
	const struct pattern *pattern = NULL;
	bool constructs = c->type || c->types;
	if (constructs) {
		if (c->type) mt_datatype(HANDLE(type), &old);
		pattern = c->type ? mt_pattern(HANDLE(type)) : struct_pattern(c, a);
		shape.constructors = old.constructors << 16 | c->plain;
		if (!shape.blocks) shape.blocks = count_blocks(c, a, shape.size, old);
	} else if (mt_datatype(handle, &old) && old.size == shape.size && old.extent == shape.extent) {
		shape = old; /* the commit of a type that we saw being made, unless that was freed */
		pattern = mt_pattern(handle);
	}
	store(handle, shape, pattern);
}
