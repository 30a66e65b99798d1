/* A loan is a buffer that the library holds from the start of an operation to its completion.
 * The caller holds the lock. */
#ifndef MPITRACE_LOANS_H
#define MPITRACE_LOANS_H

#include "breach.h"
#include "contents.h"
#include "intervals.h"

/* A loan is listed under each thing whose completion ends it, or as the pattern of a request's partitions. */
enum holder { BY_REQUEST, BY_WINDOW, BY_TARGET, BY_PARTITIONS, HOLDERS };

struct loan {
	struct mt_side side;
	struct footprint bytes;
	bool written;      /* by the library, which else only reads it */
	bool written_once; /* and never used as scratch space */
	bool persistent;
	int parts;      /* of a partitioned send, whose bytes are those of its first partition */
	int64_t stride; /* from one partition to the next */

	struct interval *intervals; /* one for each run, while the loan is active */
	bool summed, awaited;
	uint64_t sum, polls;
	struct watch *watch;
	struct link {
		struct loan *next, *previous;
		word key; /* 0 if not listed */
	} links[HOLDERS];
};

struct loan *mt_new_loan(struct mt_side side, struct footprint *bytes, bool written); /* takes over the bytes; may be NULL */
void mt_list_loan(struct loan *l, enum holder holder, word handle);
struct loan *mt_first_loan(enum holder holder, word handle);

/* Reports an active loan that the access conflicts with, if there is one. */
bool mt_check_access(struct mt_side side, const struct footprint *bytes, bool written);

void mt_remember_contents(struct loan *l);
void mt_activate_loan(struct loan *l);
void mt_look_at_loan(struct loan *l, struct mt_side now);  /* may be repeated */
void mt_verify_loan(struct loan *l, struct mt_side now);   /* once the program can no longer change it */
void mt_end_loan(struct loan *l);                          /* a persistent one stays, inactive */
void mt_end_all_loans(void);

void mt_count_unfollowed(struct mt_side side);

#endif
