/* Type signatures. */
#include "typecheck.h"

void mt_types_on_miss(struct description *d, const struct call *c, const word *a) {
	(void)d, (void)c, (void)a;
}
