/* Checks of arguments, once for each signature. */
#include "arguments.h"

void mt_arguments_on_miss(const struct call *c, const word *a, word site) {
	(void)c, (void)a, (void)site;
}
