/* What the probes share with the agent. The agent may write to it, so no check of access rests on it. */
#pragma once

#define SLOT_BITS 12
#define SLOTS (1 << SLOT_BITS)
#define SLOT_TRIES 4
#define OWNERS 4096
#define REASONS 256

/* slot sums the packets of one of the job's sockets. */
struct slot {
	__u64 cookie; /* zero while the slot is free */
	__u64 sent, offloaded, offloaded_bytes, retransmitted;
	__s32 rank;
	__u32 closed;
	__u32 ifindex;
	__u32 largest, largest_passed;
	__u32 worst_rtt_us;
	__u32 zero_windows, window_shut;
	/* The packet on trial for largest_passed: its size, its end, and total_retrans when it left. */
	__u32 trial_size, trial_end, trial_retrans;
	/* snd_una and icsk_retransmits at the last timeout. */
	__u32 timeout_una, timeouts;
	__u32 last_drop;
};

/* owner gives the rank of a process or of a listening port. */
struct owner {
	__u32 key;
	__s32 rank;
};

struct budget {
	__u32 second, spent;
};

struct shared {
	struct slot slots[SLOTS];
	struct owner processes[OWNERS], listeners[OWNERS]; /* at key % OWNERS */
	__u64 drops[REASONS];
	__u64 bad_checksums;
	__u64 lost;
	struct budget routine, faults; /* apart, so that a storm of connections hides no fault */
};

enum kind { KIND_STATE, KIND_TIMEOUT, KIND_RESET_SENT, KIND_RESET_RECEIVED, KIND_ZERO_WINDOW, KIND_DROP, KIND_TRANSMIT_TIMEOUT };

struct event {
	__u64 at, cookie;
	__u64 acked, received;
	__u32 local[4], remote[4]; /* IPv4 is mapped into IPv6 */
	__u16 local_port, remote_port;
	enum kind kind;
	__s32 rank;
	__u32 ifindex;
	__u32 value; /* the new state, the number of timeouts in a row, or the reason for a drop */
	__u16 old_state, error;
};
