/* The table of broken rules. It lies in the shared header, so it outlasts the rank and an agent. */
#include "breach.h"

#include <errno.h>
#include <string.h>

#include "notes.h"
#include "sites.h"

enum { MOST_OF_A_RULE = 16 }; /* so that one fault in many places leaves room for others */

void mt_report_breach(const char *rule, struct mt_side call, struct mt_side other, const int64_t values[MT_BREACH_VALUES]) {
	int saved_errno = errno;
	/* The loader's lock is never taken under ours. */
	if (call.site && is_address(call.site)) mt_note_module(call.site);
	if (other.site && is_address(other.site)) mt_note_module(other.site);
	/* Not lock_shared: a program that breaks one rule may also call from threads that it must not. */
	pthread_mutex_lock(&mt_mutex);
	uint32_t used = mt.header->breach_count, alike = 0;
	struct mt_breach *b = mt.header->breaches, *end = b + (used < MT_MAX_BREACHES ? used : MT_MAX_BREACHES);
	for (; b < end; b++) {
		if (strncmp((const char *)b->rule, rule, sizeof b->rule - 1)) continue;
		if (b->call.site == call.site && b->call.function == call.function) break;
		alike++;
	}
	bool added = b == end && used < MT_MAX_BREACHES && alike < MOST_OF_A_RULE;
	if (b < end) PUBLISH(b->count, b->count + 1);
	if (added) {
		*b = (struct mt_breach){.call = call, .other = other, .count = 1, .first = ticks()};
		memcpy(b->rule, rule, strnlen(rule, sizeof b->rule - 1));
		memcpy(b->values, values, sizeof b->values);
		PUBLISH(mt.header->breach_count, used + 1);
	}
	pthread_mutex_unlock(&mt_mutex);
	errno = saved_errno;
}
