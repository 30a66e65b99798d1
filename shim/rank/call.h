/* One MPI function, as the table in shim/calls describes it. */
#ifndef MPITRACE_CALL_H
#define MPITRACE_CALL_H

#include "abi.h"
#include "funcs.h"

enum class {
	OTHER, INIT, FINALIZE, ABORT, SEND, RECV, SENDRECV, PROBE, MATCHED_RECV,
	START, WAIT, CANCEL, REQUEST_FREE, COLLECTIVE, GROUP_COLLECTIVE, BOOKKEEPING,
	ONE_SIDED, LOCK, UNLOCK, FLUSH, WIN_POST, WIN_START, WIN_COMPLETE, WIN_WAIT, /* these come last */
};

struct call {
	uint16_t func, plain;
	uint8_t arity, class;
	bool persistent, polls, large, bridges, to_root, from_root, neighbors, block_per_peer, frequent;
	/* The place of the parameter with each role, from 1; 0 if there is none. */
	uint8_t buf, rbuf, count, type, peer, tag, rcount, rtype, rpeer, rtag, counts, types, rcounts, rtypes, parts;
	uint8_t comm, win, file, oldcomm, oldwin, oldfile, oldtype, newcomm, newwin, newfile, dup;
	uint8_t request, n, requests, index, outcount, indices, flag, status, message, oldmessage;
	uint8_t partitioned, first, last, partitions;
	uint8_t op, lock, group, code, name, newsession, session, blocks, newtype, dims, sizes, subsizes, order;
	uint8_t from, into, both, compare, displs, rdispls, disp, tcount, ttype, ocount, otype, base, newbase, size, unit, assertion;
	uint8_t color, key, splittype, subgroup, ndims, extents, periods, remain, nnodes, degrees, edges;
	uint8_t indegree, sources, outdegree, destinations, leader, bridge, rleader, bridgetag, high, amode, etype, filetype;
	uint8_t length, lengths, stride, offsets, starts;
	uint8_t ingroup, ingroup2, nranks, ranks, ranges, newgroup, oldgroup, newop, oldop;
};

enum { MAX_ARITY = 13 };

/* These expect the call in c and its arguments in a. */
#define ARG(role) (a[c->role - 1])
#define INT(role) ((int)ARG(role))
#define HANDLE(role) (ARG(role) & mt_abi.handle_mask)
#define COUNT(role) (c->large ? (int64_t)ARG(role) : INT(role))
#define COUNT_AT(role, i) (c->large ? ((const int64_t *)ARG(role))[i] : ((const int *)ARG(role))[i])

#define INLINE static inline __attribute__((always_inline))
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)

INLINE int invoke(const struct call *c, void *next, const word *a) {
#define A(i) (i < c->arity ? a[i] : 0)
	if (c->arity <= 6) return ((int (*)(word, word, word, word, word, word))next)(A(0), A(1), A(2), A(3), A(4), A(5));
	if (c->arity <= 8) return ((int (*)(word, word, word, word, word, word, word, word))next)(A(0), A(1), A(2), A(3), A(4), A(5), A(6), A(7));
	return ((mpi_function *)next)(A(0), A(1), A(2), A(3), A(4), A(5), A(6), A(7), A(8), A(9), A(10), A(11), A(12));
#undef A
}

#endif
