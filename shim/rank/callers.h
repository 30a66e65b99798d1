#ifndef MPITRACE_CALLERS_H
#define MPITRACE_CALLERS_H

#include "rank.h"

/* Returns the site of the thread's open call with the chain of its callers. For rare calls, and for all under --check. */
word mt_with_callers(word site);

#endif
