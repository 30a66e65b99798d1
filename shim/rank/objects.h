/* What the shim knows of the program's handles. It asks the library only about handles that a
 * successful call returned, because a question about any other can end the job. */
#ifndef MPITRACE_OBJECTS_H
#define MPITRACE_OBJECTS_H

#include "rank.h"

struct comm {
	uint64_t id;
	uint64_t members; /* a hash that both groups of an intercommunicator agree on */
	uint64_t collectives, creations;
	int rank, size;
	int peers; /* the size of the remote group, if there is one */
	int sources, destinations;
	bool inter;
	struct window *window; /* of a window only, and not of all */
};

struct datatype {
	struct mt_datatype shape;
	const struct pattern *pattern;
	int64_t first, span; /* its true lower bound and true extent */
	bool freed; /* so that its handle may since have gone to a type that we did not see being made */
};

struct message {
	uint64_t comm;
	int source, tag;
	int64_t bytes;
};

struct partitions {
	uint8_t *ready; /* a bit for each */
	uint32_t all, unready, first_unready;
};

/* The first three are MT_COMMUNICATOR, MT_WINDOW and MT_FILE. */
enum object_kind { DATATYPE = MT_PERSISTENT + 1, MESSAGE, CREATIONS, PARTITIONS, UNCOMMITTED, TYPE_MAP, LOANS };

union object {
	struct comm comm;
	struct datatype datatype;
	struct message message;
	struct partitions partitions;
	uint64_t creations;
	void *own; /* of a kind that only one file knows */
};

/* An object's memory is reused but never unmapped, so a stale pointer can't crash. */
union object *mt_find(unsigned kind, word handle);
union object *mt_remember(unsigned kind, word handle); /* finds it, or adds it zeroed; NULL without memory */
void mt_forget(unsigned kind, word handle);
void mt_invalidate_signatures(void);

#endif
