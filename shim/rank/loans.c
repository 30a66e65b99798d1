#include "loans.h"

#include "objects.h"

/* Watches may take half of the memory, so that they never crowd out loans. */
enum { MAX_HELD_BYTES = 64 << 20 };
static size_t held_bytes;

static struct interval *being_read, *being_written;

static void *take(size_t size, size_t limit) {
	void *memory = held_bytes + size <= limit ? calloc(1, size) : NULL;
	if (memory) held_bytes += size;
	return memory;
}

static void give_back(void *memory, size_t size) {
	if (memory) held_bytes -= size;
	free(memory);
}

/* Skipped buffers are all counted under the first, to leave the table of breaches to real ones. */
void mt_count_unfollowed(struct mt_side side) {
	static struct mt_side first;
	if (!first.function) first = side;
	mt_breach("buffer-unfollowed", first, NO_SIDE);
}

static void count_unreadable(struct mt_side side) {
	static struct mt_side first;
	if (!first.function) first = side;
	mt_breach("buffer-unreadable", first, NO_SIDE);
}

struct loan *mt_new_loan(struct mt_side side, struct footprint *bytes, bool written) {
	if (!bytes->count) return NULL;
	struct loan *l = take(sizeof *l, MAX_HELD_BYTES);
	if (!l) {
		mt_count_unfollowed(side);
		return NULL;
	}
	*l = (struct loan){.side = side, .bytes = *bytes, .written = written};
	*bytes = (struct footprint){0};
	return l;
}

static word key_of_list(enum holder holder, word handle) { return mix(mix(0, holder), handle) | 1; }

struct loan *mt_first_loan(enum holder holder, word handle) {
	union object *list = mt_find(LOANS, key_of_list(holder, handle));
	return list ? list->own : NULL;
}

void mt_list_loan(struct loan *l, enum holder holder, word handle) {
	word key = key_of_list(holder, handle);
	union object *list = mt_remember(LOANS, key);
	if (!list) {
		mt_count_unfollowed(l->side);
		return;
	}
	struct loan *next = list->own;
	l->links[holder] = (struct link){next, NULL, key};
	if (next) next->links[holder].previous = l;
	list->own = l;
}

static void unlist(struct loan *l, enum holder holder) {
	struct link link = l->links[holder];
	if (link.next) link.next->links[holder].previous = link.previous;
	if (link.previous)
		link.previous->links[holder].next = link.next;
	else if (link.next)
		mt_find(LOANS, link.key)->own = link.next;
	else if (link.key)
		mt_forget(LOANS, link.key);
}

static size_t size_of_watch(size_t watched) { return sizeof(struct watch) + 2 * watched; }

static void forget_contents(struct loan *l) {
	if (l->watch) give_back(l->watch, size_of_watch(l->watch->size));
	l->watch = NULL;
	l->summed = false;
}

bool mt_check_access(struct mt_side side, const struct footprint *bytes, bool written) {
	for (const struct run *r = bytes->runs; r < bytes->runs + bytes->count; r++) {
		const struct interval *met = mt_find_overlap(being_written, r->start, r->start + r->length);
		if (!met && written) met = mt_find_overlap(being_read, r->start, r->start + r->length);
		if (!met) continue;
		struct loan *other = met->owner;
		mt_breach("buffers-overlap", side, other->side, written, other->written);
		if (written) forget_contents(other); /* its change would be the same fault again */
		return true;
	}
	return false;
}

void mt_remember_contents(struct loan *l) {
	if (!l->written) {
		if (!(l->summed = mt_checksum(&l->bytes, &l->sum))) count_unreadable(l->side);
	} else if (l->written_once) {
		size_t size = mt_watched_size(&l->bytes);
		if ((l->watch = take(size_of_watch(size), MAX_HELD_BYTES / 2)))
			l->watch->size = size;
		else
			mt_count_unfollowed(l->side);
		mt_look_at_loan(l, l->side);
	}
}

static struct interval **tree_of(const struct loan *l) { return l->written ? &being_written : &being_read; }

void mt_activate_loan(struct loan *l) {
	if (!l->links[BY_REQUEST].key && !l->links[BY_WINDOW].key) {
		l->persistent = false;
		mt_end_loan(l); /* nothing would */
		return;
	}
	if (!(l->intervals = take(l->bytes.count * sizeof *l->intervals, MAX_HELD_BYTES))) {
		forget_contents(l);
		mt_count_unfollowed(l->side);
		return;
	}
	for (size_t i = 0; i < l->bytes.count; i++) {
		struct run r = l->bytes.runs[i];
		l->intervals[i] = (struct interval){.start = r.start, .end = r.start + r.length, .owner = l};
		*tree_of(l) = mt_insert_interval(*tree_of(l), &l->intervals[i]);
	}
}

void mt_look_at_loan(struct loan *l, struct mt_side now) {
	if (!l->watch) return;
	if (!mt_look_again(&l->bytes, l->watch))
		count_unreadable(l->side);
	else if (l->watch->written_twice)
		mt_breach("receive-buffer-written", l->side, now);
	else
		return;
	forget_contents(l);
}

void mt_verify_loan(struct loan *l, struct mt_side now) {
	mt_look_at_loan(l, now);
	if (!l->summed) return;
	l->summed = false;
	uint64_t sum;
	if (!mt_checksum(&l->bytes, &sum))
		count_unreadable(l->side);
	else if (sum != l->sum)
		mt_breach("send-buffer-changed", l->side, now);
}

void mt_end_loan(struct loan *l) {
	forget_contents(l);
	for (size_t i = 0; l->intervals && i < l->bytes.count; i++) *tree_of(l) = mt_remove_interval(*tree_of(l), &l->intervals[i]);
	give_back(l->intervals, l->bytes.count * sizeof *l->intervals);
	l->intervals = NULL;
	l->awaited = false;
	l->polls = 0;
	if (l->persistent) return;
	for (enum holder holder = 0; holder < HOLDERS; holder++) unlist(l, holder);
	mt_drop_footprint(&l->bytes);
	give_back(l, sizeof *l);
}

void mt_end_all_loans(void) {
	while (being_read) mt_end_loan(being_read->owner);
	while (being_written) mt_end_loan(being_written->owner);
}
