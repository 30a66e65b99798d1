/* Sites that are more than a return address: a Python line, or a site with its caller. Each is
 * numbered by a hash of what it says, and noted once. */
#include <errno.h>

#include "notes.h"
#include "sites.h"

enum { TABLE_BITS = 14 };
_Static_assert(2 * MT_MAX_NOTED_SITES <= 1 << TABLE_BITS, "a search must soon reach an empty place");

static word noted[1 << TABLE_BITS];
static unsigned noted_count;

bool mt_sites_are_full(void) { return LOAD(noted_count) == MT_MAX_NOTED_SITES; }

INLINE word number_of(uint64_t hash) { return (hash | 1ULL << 63) & ~(word)SPARE_SITE_BITS; }

/* Returns the site's place, or the empty one that it would take. */
INLINE word *place_of(word number) {
	for (size_t i = number >> (63 - TABLE_BITS);; i++) {
		word *place = &noted[i % (1 << TABLE_BITS)], found = LOAD(*place);
		if (found == number || !found) return place;
	}
}

INLINE bool is_noted(word number) { return LOAD(*place_of(number)) == number; }

/* The first of the fixed words is the site's number. */
static bool note(unsigned kind, const word *fixed, size_t fixed_words, const char *text, size_t size) {
	int saved_errno = errno;
	bool locked = lock_shared();
	word *place = place_of(fixed[0]);
	if (!*place && !mt_sites_are_full() && mt_notes_have_spare_room()) {
		mt_note(kind, fixed, fixed_words, text, size);
		PUBLISH(noted_count, noted_count + 1);
		PUBLISH(*place, fixed[0]);
	}
	bool done = *place;
	unlock_shared(locked);
	errno = saved_errno;
	return done;
}

word mt_line_site(int line, const char *text, size_t size) {
	uint64_t hash = mix_words(mix(size, line), text, size / 8);
	for (size_t i = size - size % 8; i < size; i++) hash = mix(hash, text[i]);
	word number = number_of(hash);
	return is_noted(number) || note(MT_NOTE_LINE, (word[]){number, line}, 2, text, size) ? number : 0;
}

word mt_called_from(word site, word caller) {
	word number = number_of(mix(mix(0, site), caller));
	if (likely(is_noted(number))) return number;
	if (mt_sites_are_full()) return site;
	if (is_address(site)) mt_note_module(site);
	if (is_address(caller)) mt_note_module(caller);
	return note(MT_NOTE_CALLER, (word[]){number, site, caller}, 3, NULL, 0) ? number : site;
}
