#ifndef MPITRACE_MAKERS_H
#define MPITRACE_MAKERS_H

#include "forbid.h"

/* Of calls whose handles are valid. */
bool mt_makes_bad_type(const struct checked *k);
bool mt_makes_bad_group(const struct checked *k);
bool mt_makes_bad_comm(const struct checked *k);

#endif
