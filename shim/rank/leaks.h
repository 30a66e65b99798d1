#ifndef MPITRACE_LEAKS_H
#define MPITRACE_LEAKS_H

#include "rank.h"

word mt_leaks_before(const struct call *c, const word *a, word site); /* each rare call */
void mt_leaks_after(const struct call *c, const word *a, word site, int result, word kept); /* kept is what that returned */

#endif
