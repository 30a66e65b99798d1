/* The memory that a rank shares with its agent. The rank writes all of it but the rings' tails.
 * layout.go is generated from this file; change MT_VERSION with either.
 *
 *   header | hello | notes | skipped calls | coarse sums | requests | thread 0, its ring | thread 1, its ring ...
 *
 * "ulimit -f" binds a memfd too. Under a low one the memory lies in System V segments, one up to the
 * end of thread 0's ring and one for each later thread, and the memfd only lists their 32-bit ids.
 */
#ifndef MPITRACE_LAYOUT_H
#define MPITRACE_LAYOUT_H

#include <stdint.h>

enum {
	MT_VERSION = 5,
	MT_MAX_FUNCS = 512,
	MT_MAX_THREADS = 256,
	MT_MAX_REQUESTS = 112 << 10,
	MT_MAX_SKIPPED = 4096,
	MT_MAX_COARSE = 48 << 10,
	MT_TAG_BUCKETS = 251, /* as in package trace */
	MT_MAX_AWAITED = 4096,
	MT_MAX_PEERS = 4096, /* whose sizes are kept for one call */
	MT_MAX_NOTED_SITES = 8192,
	MT_MAX_HANDLED = 8,
	MT_MAX_PATTERNS = 1024,
	MT_MAX_RUNS = 32,      /* of one pattern */
	MT_PATTERN_SHIFT = 48, /* of a pattern's number, in the sizes per peer of a w collective */
	MT_SLOT_BITS = 11,
	MT_SLOTS = 1 << MT_SLOT_BITS,
	MT_NOTE_WORDS = 1 << 16,
	MT_FIRST_RING_WORDS = 1 << 20,
	MT_OTHER_RING_WORDS = 1 << 17,

	/* Offsets and sizes are multiples of the largest page size. */
	MT_UNIT = 64 << 10,
	MT_HELLO_AT = MT_UNIT,
	MT_NOTES_AT = MT_HELLO_AT + 2 * MT_UNIT,
	MT_SKIPPED_AT = MT_NOTES_AT + 8 * MT_NOTE_WORDS,
	MT_COARSE_AT = MT_SKIPPED_AT + 144 * MT_MAX_SKIPPED,
	MT_REQUESTS_AT = MT_COARSE_AT + 64 * MT_MAX_COARSE,
	MT_THREADS_AT = MT_REQUESTS_AT + 128 * MT_MAX_REQUESTS,
	MT_THREAD_SIZE = 5 * MT_UNIT, /* without its ring */
};

/* What a rank asks of its agent, in one byte. Only MT_FLUSH is answered, once all is in the trace. */
enum { MT_DRAIN = 'd', MT_ENDING = 'e', MT_FLUSH = 'f' };

/* The real-time signal with which an agent asks a rank to exit with the status of a stall. */
enum { MT_STALL_SIGNAL = 61, MT_STALL_STATUS = 124 };

/* Peers that are not ranks, and other special values, as package trace numbers them. */
enum { MT_NO_PEER = -1, MT_ANY_SOURCE = -2, MT_PROC_NULL = -3, MT_IS_ROOT = -4, MT_OUTSIDE_JOB = -5, MT_INVALID_PEER = -6 };
enum { MT_ANY_TAG = -1, MT_UNKNOWN_SIZE = -1, MT_WORLD = 1 };

/* Values of mt_signature.op. Between NONE and USER lie MPI_MAX to MPI_NO_OP, in abi.c's order. */
enum { MT_OP_NONE, MT_OP_USER = 15, MT_OP_EXCLUSIVE, MT_OP_SHARED };

struct mt_datatype {
	int64_t size, extent, blocks;
	uint64_t constructors; /* up to four function numbers, the outermost lowest; 0 if predefined */
};

/* What a call was asked to do. Peers are ranks of the communicator. */
struct mt_signature {
	uint64_t site, comm;
	int64_t count, bytes, recv_bytes;
	int32_t peer, tag, recv_peer, recv_tag;
	uint16_t function, op;
	uint16_t pattern, recv_pattern; /* numbers from notes, or 0. A one-sided call has its target as the receiving half */
	struct mt_datatype datatype;
};

/* A ring holds 64-bit words. The top 16 bits of a record's first word are one of these tags, or
 * else a slot: then the word is a whole call, with 24 bits each of gap and duration in ticks.
 * BEGIN to RESULT describe the call that follows them. */
enum {
	MT_LONG_CALL = 0xff00, /* | slot; entry; exit */
	MT_POLLS,              /* | slot; count; first; last */
	MT_DEFINE,             /* | slot; signature; send, receive and group lengths, 20 bits each; those words */
	MT_ORIGIN,             /* | request; the signature that made it */
	MT_RESUME,             /* | the header's overflows; calls before it were skipped */
	MT_BEGIN,              /* | request; the call made it */
	MT_START,              /* | request */
	MT_END,                /* | fate << 32 | request */
	MT_STATUS,             /* | bytes; source << 32 | tag. Of the END before it, else of the call */
	MT_RESULT,             /* | error code */
};
/* The fates of a request. An abandoned one is a send that was cancelled and then freed. */
enum { MT_COMPLETED, MT_CANCELLED, MT_FREED, MT_ABANDONED };

/* Notes are rare facts of the whole process. Each is its kind << 48 | length, then that many words. */
enum {
	MT_NOTE_COMM = 1, /* struct mt_comm_note; strides of members and remote members; neighbours */
	MT_NOTE_NAME,     /* communicator; text */
	MT_NOTE_FREE,     /* communicator */
	MT_NOTE_MODULE,   /* load bias; start; end; path */
	MT_NOTE_BASIC,    /* pattern; size; name of a predefined datatype */
	MT_NOTE_PATTERN,  /* pattern; for each run, a basic pattern and a count */
	MT_NOTE_REGION,   /* struct mt_region */
	MT_NOTE_REACH,    /* struct mt_reach */
	MT_NOTE_ACCESS,   /* struct mt_access */
	MT_NOTE_POST,     /* window; strides of the group */
	/* A site is a return address, or has its top bit set and one of these notes. */
	MT_NOTE_LINE,   /* site; line of Python; function, NUL, file */
	MT_NOTE_CALLER, /* site; the site that it stands for; the caller of that */
};
enum { MT_COMMUNICATOR, MT_WINDOW, MT_FILE, MT_PERSISTENT, MT_HANDLE_GROUP, MT_HANDLE_TYPE, MT_HANDLE_OP };

/* A stride takes two words: first << 32 | step, and count. With no strides, the members and
 * neighbours are those of the parent. A neighbour takes one word. */
struct mt_comm_note {
	uint64_t id, parent, site, kind, members, remote, sources, destinations;
};

struct mt_sum {
	uint64_t calls, bytes, ticks;
};

/* An error for which the MPI library ends the job. */
enum { MT_FATAL_MESSAGE_SIZE = 2048 };
struct mt_fatal_error {
	int32_t tid;         /* zero until the rest is written */
	int32_t tag_limit;   /* MPI_TAG_UB, or zero */
	uint32_t file_limit; /* on open files, if the rank had reached it */
	uint32_t pad;
	uint8_t message[MT_FATAL_MESSAGE_SIZE];
};

/* A thread as it takes a signal, or calls exit or MPI_Abort. */
struct mt_moment {
	int32_t tid;          /* written last */
	int32_t signal, code; /* or zero */
	int32_t sender;       /* of the signal, if that is another process */
	uint64_t address;
	uint64_t registers[33]; /* the general ones, in the order of mcontext_t, up to the program counter */
};

/* A call that broke a rule of the standard, and the call that it conflicts with, if any. */
enum { MT_MAX_BREACHES = 192, MT_BREACH_VALUES = 4 };
struct mt_side {
	uint64_t site, comm;
	uint32_t function; /* zero for no call */
	int32_t peer;
};
struct mt_breach {
	uint8_t rule[32];
	struct mt_side call, other;
	int64_t values[MT_BREACH_VALUES];
	uint64_t count, first; /* the tick of the first, which the rest describes */
};

/* The handles that one site has made and that are not freed. The rank's progress is the number of its
 * calls, less waits, tests, probes and the header's making_calls. */
enum { MT_MAX_ORIGINS = 96 };
struct mt_origin {
	uint64_t site, since;       /* the tick of the first */
	uint64_t first, last;       /* the progress at the first, and at the peak */
	uint64_t doubled[2];        /* and when the peak reached its last two powers of two */
	uint32_t live, peak, rises; /* rises are new peaks after some progress */
	uint32_t unfollowed;        /* of the live ones, those that the rank has no record of */
	uint32_t function, kind;
};

/* OPERATIONS are any that have partners. */
enum { MT_UNCOUNTED_RECEIVES = 1, MT_UNCOUNTED_OPERATIONS = 2 };

/* One-sided calls, as package trace describes and bounds them. */
enum { MT_MAX_REGIONS = 64, MT_MAX_POSTS = 128, MT_MAX_ACCESSES = 2048, MT_ACCESS_RUNS = 16, MT_SHOWN_REACHES = 128 };
enum { MT_UNDER_FENCE, MT_UNDER_START, MT_UNDER_SHARED, MT_UNDER_LOCK_ALL, MT_UNDER_EXCLUSIVE };

/* The memory of a new window, or with no unit what is attached to one. */
struct mt_region {
	struct mt_side call;
	int64_t start, size, unit;
};

struct mt_reach {
	struct mt_side call;
	int64_t first, end;
	int64_t least, most; /* these come last */
};
struct mt_shown_reach {
	uint64_t changes; /* odd while the reach is being replaced */
	struct mt_reach reach;
};

struct mt_place {
	uint64_t comm, collectives;
};
struct mt_run {
	int64_t start, size;
};
struct mt_access {
	struct mt_side call;
	int64_t disp, stride, repeats, element;
	uint64_t epoch, issued, completed;
	struct mt_place knows, outlasts;
	uint32_t basic_type, op, mode, run_count;
	struct mt_run runs[MT_ACCESS_RUNS];
};

struct mt_header {
	uint32_t version;
	uint32_t counter; /* ticks are the CPU's counter, else nanoseconds of CLOCK_MONOTONIC */
	int32_t rank, size; /* valid once threading is set */
	uint32_t threading; /* 1 for single to 4 for multiple */
	uint32_t finalized, exiting, aborted;
	int32_t status;     /* given to exit or MPI_Abort */
	uint32_t inexact;   /* anything may have gone unseen */
	uint32_t uncounted; /* MT_UNCOUNTED_ flags, for a loss that is known better */
	uint32_t threads, requests, skipped, coarse; /* how many of each have ever been used */
	uint32_t overflows; /* how often a ring has filled */
	uint32_t overflowing; /* how many rings are full now */
	uint32_t task_count;
	int32_t tasks[1024]; /* the threads that existed when MPI had started */
	uint64_t started;    /* tick of the first call */
	uint64_t unfollowed; /* requests that found their table full */
	uint64_t note_head, note_tail;
	struct mt_fatal_error fatal_error;
	struct mt_moment death;
	struct mt_moment handled[MT_MAX_HANDLED]; /* the latest signals that went on to the program's handlers */
	uint64_t traceback;                       /* of an uncaught Python exception, while the rank waits for a flush */
	struct mt_sum unlisted[MT_MAX_FUNCS]; /* skipped calls that found no room in either table */
	uint64_t making_calls;                /* recorded calls that made a handle */
	struct mt_origin origins[MT_MAX_ORIGINS];
	uint32_t checking;                    /* --check is on */
	uint32_t breach_count;
	struct mt_breach breaches[MT_MAX_BREACHES];
	struct mt_shown_reach reaches[MT_SHOWN_REACHES];
};

/* A sum of calls, or of their operations, that found a ring full. */
enum { MT_SKIPPED_CALL, MT_SKIPPED_POLLS, MT_SKIPPED_START, MT_SKIPPED_END };
struct mt_status {
	int32_t source, tag;
	int64_t bytes;
};
struct mt_skip_key {
	struct mt_signature signature;
	struct mt_status status;
	uint32_t what, has_status, fate;
	int32_t result;
};
struct mt_skipped {
	struct mt_skip_key key;
	uint64_t count, ticks;
};

/* A sum that is kept once the table of mt_skipped is full. Calls and collectives are summed by
 * communicator, site, function, peer, op and size class. Messages, from SENT on, are summed by
 * communicator, peer and tag modulo MT_TAG_BUCKETS; their other fields are those of the last one. */
enum {
	MT_COARSE_CALLS, MT_COARSE_POLLS, MT_COARSE_FAILED, MT_COARSE_COLLECTIVE,
	MT_COARSE_BYTES, /* that a request moved after the call that made it */
	MT_COARSE_SENT, MT_COARSE_CANCELLED, MT_COARSE_ABANDONED, MT_COARSE_RECEIVED,
};
enum { MT_MIXED_TAGS = 1, MT_FROM_ANY_SOURCE = 2 };
struct mt_coarse {
	uint64_t comm, site, count, bytes;
	uint64_t extent; /* the ticks of calls, or the bytes of the largest message that ended */
	int64_t last_bytes; /* of calls: the sum of their recv_bytes */
	int32_t peer, tag; /* failed calls have the first one's error code as tag */
	uint16_t function, marks;
	uint8_t kind, op, size_class, pad;
};

enum { MT_ACTIVE = 1, MT_REUSABLE = 2, MT_CANCELLING = 4, MT_RECEIVES = 8, MT_TWO_HALVES = 16, MT_OWNS_COMM = 32 };
struct mt_request {
	uint64_t handle, since, place;
	uint32_t next;       /* in its hash chain, or among the free */
	uint16_t flags;
	uint16_t known;      /* 1 + the thread whose ring has told of its signature */
	struct mt_signature signature;
};

/* A thread's cache of signatures. */
struct mt_slot {
	uint64_t key;
	uint64_t polls;     /* that failed in the present run */
	uint64_t announced; /* the ring has its DEFINE */
	uint64_t comm;      /* the rank's own pointer to the communicator */
	struct mt_signature signature;
};

struct mt_thread {
	uint64_t head;     /* words written */
	uint64_t limit;    /* how far head may go without a look at tail */
	uint64_t open;     /* 1 + the slot of the call that it is in */
	uint64_t entered;  /* tick at which that call, or the run of polls, began */
	uint64_t left;     /* tick at which the last logged call ended */
	uint64_t frame;    /* where on the stack the open call has its return address */
	uint64_t mask;     /* the ring's length less one */
	uint32_t polling;  /* slots listed in polled */
	uint32_t awaiting; /* handles in awaited */
	uint32_t id, tid, exited, overflowing;
	uint64_t scratch, room; /* the rank's own memory for handles and statuses, and its size */
	uint64_t wake;          /* head at which to wake the agent */
	uint64_t frame_mark;    /* the return address of the open call */
	uint64_t exceptions;    /* where the C++ runtime keeps the thread's exceptions, or zero */
	uint64_t pad[1];
	uint64_t tail; /* words read; alone in its cache line */
	uint64_t pad2[7];
	struct mt_slot slots[MT_SLOTS];
	struct mt_sum sums[MT_MAX_FUNCS]; /* without ticks; all that is left if the agent is killed */
	uint16_t polled[MT_SLOTS];
	uint64_t awaited[MT_MAX_AWAITED]; /* requests of the open wait, or of the run of polls */
};

#endif
