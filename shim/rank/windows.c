/* Epochs and bounds of windows. */
#include "windows.h"

word mt_windows_before(const struct call *c, const word *a, word site) {
	(void)c, (void)a, (void)site;
	return 0;
}

void mt_windows_after(const struct call *c, const word *a, word site, int result, word kept) {
	(void)c, (void)a, (void)site, (void)result, (void)kept;
}
