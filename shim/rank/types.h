#ifndef MPITRACE_TYPES_H
#define MPITRACE_TYPES_H

#include "objects.h"

bool mt_datatype(word handle, struct mt_datatype *shape);
void mt_add_datatype(const struct call *c, const word *a);
void mt_free_datatype(word handle);

#endif
