/* The target side of a one-sided call, which the analysis compares with its origin. */
#include "typecheck.h"

#include "types.h"

void mt_types_on_miss(struct description *d, const struct call *c, const word *a) {
	struct mt_signature *s = &d->signature;
	struct mt_datatype target;
	if (!c->ttype || !COUNT(tcount)) return;
	if (COUNT(tcount) < 0 || !mt_datatype(HANDLE(ttype), &target) || __builtin_mul_overflow(COUNT(tcount), target.size, &s->recv_bytes))
		s->recv_bytes = MT_UNKNOWN_SIZE;
	else
		s->recv_pattern = number_of_pattern(mt_pattern(HANDLE(ttype)));
}
