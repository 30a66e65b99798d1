/* A pattern is a sequence of basic types that a datatype's type signature repeats. Its size tells
 * how often, so all vectors of MPI_INT share one. NULL is a pattern that is unknown or too long. */
#ifndef MPITRACE_PATTERNS_H
#define MPITRACE_PATTERNS_H

#include "rank.h"

struct pattern {
	struct pattern *next;
	uint64_t hash; /* equal on all ranks */
	int64_t size;
	uint16_t number, length;
	struct pattern_run {
		const struct pattern *basic;
		int64_t count;
	} runs[];
};

/* The pattern of a struct, as its members are added. It starts zeroed. */
struct pattern_draft {
	const struct pattern *only; /* of all members so far, if they share one */
	bool mixed, unknown, too_long;
	int length;
	struct pattern_run runs[MT_MAX_RUNS];
};

const struct pattern *mt_basic_pattern(word predefined, int64_t size);
void mt_extend_pattern(struct pattern_draft *draft, const struct pattern *member, int64_t bytes);
const struct pattern *mt_finish_pattern(const struct pattern_draft *draft);

static inline uint16_t number_of_pattern(const struct pattern *pattern) { return pattern ? pattern->number : 0; }

#endif
