/* Each pattern is kept once and for ever, and told to the agent when it is new. */
#include "patterns.h"

#include <string.h>

#include "notes.h"

enum { BUCKETS = 128, NAME_WORDS = 32 /* more than MPI_MAX_OBJECT_NAME of any ABI */ };

static struct pattern *buckets[BUCKETS];
static uint16_t made;

/* Both need the lock. */
static struct pattern *find(uint64_t hash) {
	struct pattern *pattern = buckets[hash % BUCKETS];
	while (pattern && pattern->hash != hash) pattern = pattern->next;
	return pattern;
}

static struct pattern *add(uint64_t hash, int64_t size, int length) {
	if (made == MT_MAX_PATTERNS || !mt_notes_have_spare_room()) return NULL;
	struct pattern *pattern = malloc(sizeof *pattern + length * sizeof(struct pattern_run));
	if (!pattern) return NULL;
	*pattern = (struct pattern){buckets[hash % BUCKETS], hash, size, ++made, length};
	return buckets[hash % BUCKETS] = pattern;
}

/* Names are the one thing that all ABIs share. A program may rename a predefined type, which makes it unknown. */
const struct pattern *mt_basic_pattern(word predefined, int64_t size) {
	char name[8 * NAME_WORDS] = "";
	int length = 0;
	if (size <= 0 || !mt_queries.Type_get_name || QUERY(Type_get_name, predefined, name, &length) || strncmp(name, "MPI_", 4)) return NULL;
	length = strnlen(name, sizeof name);
	memset(name + length, 0, sizeof name - length);
	uint64_t hash = mix_words(size, name, (length + 7) / 8);
	bool locked = lock_shared();
	struct pattern *pattern = find(hash);
	if (!pattern && (pattern = add(hash, size, 1))) {
		pattern->runs[0] = (struct pattern_run){pattern, 1};
		mt_note(MT_NOTE_BASIC, (uint64_t[]){pattern->number, size}, 2, name, length);
	}
	unlock_shared(locked);
	return pattern;
}

static void append(struct pattern_draft *draft, struct pattern_run run) {
	if (draft->length && draft->runs[draft->length - 1].basic == run.basic)
		draft->runs[draft->length - 1].count += run.count;
	else if (draft->length < MT_MAX_RUNS)
		draft->runs[draft->length++] = run;
	else
		draft->too_long = true;
}

void mt_extend_pattern(struct pattern_draft *draft, const struct pattern *member, int64_t bytes) {
	if (!bytes) return;
	if (!member || bytes < 0 || bytes % member->size || bytes >> MT_PATTERN_SHIFT) {
		draft->unknown = true;
		return;
	}
	draft->mixed = draft->mixed || (draft->only && draft->only != member);
	draft->only = member;
	int64_t repeats = bytes / member->size;
	if (member->length == 1)
		append(draft, (struct pattern_run){member, repeats});
	else
		for (; repeats && !draft->too_long; repeats--)
			for (int i = 0; i < member->length; i++) append(draft, member->runs[i]);
}

const struct pattern *mt_finish_pattern(const struct pattern_draft *draft) {
	if (draft->unknown || (draft->mixed && draft->too_long)) return NULL;
	if (!draft->mixed) return draft->only;
	uint64_t hash = 0, size = 0, words[2 * MT_MAX_RUNS];
	for (int i = 0; i < draft->length; i++) {
		struct pattern_run run = draft->runs[i];
		hash = mix(mix(hash, run.basic->hash), run.count);
		size += (uint64_t)run.count * run.basic->size;
		words[2 * i] = run.basic->number;
		words[2 * i + 1] = run.count;
	}
	if (size >> MT_PATTERN_SHIFT) return NULL;
	bool locked = lock_shared();
	struct pattern *pattern = find(hash);
	if (!pattern && (pattern = add(hash, size, draft->length))) {
		memcpy(pattern->runs, draft->runs, draft->length * sizeof(struct pattern_run));
		mt_note(MT_NOTE_PATTERN, (uint64_t[]){pattern->number}, 1, words, 2 * draft->length * sizeof *words);
	}
	unlock_shared(locked);
	return pattern;
}
