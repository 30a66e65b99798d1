/* Handles that are made and freed. */
#include "leaks.h"

word mt_leaks_before(const struct call *c, const word *a, word site) {
	(void)c, (void)a, (void)site;
	return 0;
}

void mt_leaks_after(const struct call *c, const word *a, word site, int result, word kept) {
	(void)c, (void)a, (void)site, (void)result, (void)kept;
}
