#ifndef MPITRACE_TYPES_H
#define MPITRACE_TYPES_H

#include "objects.h"
#include "patterns.h"

bool mt_datatype(word handle, struct mt_datatype *shape);
const struct pattern *mt_pattern(word handle);
uint32_t mt_basic_type_code(word handle); /* of its one basic type, and equal on all ranks; 0 if mixed or unknown */
bool mt_span(word handle, int64_t count, int64_t *first, int64_t *end); /* of the bytes; false if none or unknown */
extern uint64_t mt_types_made;
void mt_add_datatype(const struct call *c, const word *a);
void mt_free_datatype(word handle);

#endif
