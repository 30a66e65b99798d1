/* Checks of the arguments of rare calls. */
#include "usage.h"

void mt_usage_before(const struct call *c, const word *a, word site) {
	(void)c, (void)a, (void)site;
}
