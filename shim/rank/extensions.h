#ifndef MPITRACE_EXTENSIONS_H
#define MPITRACE_EXTENSIONS_H

#include "rank.h"

/* Whether the program may get handles of a kind from calls that we don't see. It asks the loader,
 * so the caller must not hold the lock. */
bool mt_may_be_made_unseen(unsigned kind);

#endif
