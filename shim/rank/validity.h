#ifndef MPITRACE_VALIDITY_H
#define MPITRACE_VALIDITY_H

#include "forbid.h"

/* The call, with its communicator, window or file. */
struct checked mt_checked(const struct call *c, const word *a, word site);

bool mt_is_bad_handle(const struct checked *k, unsigned kind, unsigned place, int64_t nth, word handle); /* null or freed */
bool mt_is_bad_transfer_type(const struct checked *k, unsigned place, int64_t nth, word type);           /* or not committed */
bool mt_has_bad_handle(const struct checked *k); /* among the call's objects, its groups, and what it frees */
bool mt_is_predefined_op(word op);

void mt_note_uncommitted(const struct call *c, const word *a); /* after a call has made a datatype */
void mt_note_commit_or_free(const struct call *c, const word *a); /* before any call */

#endif
