/* The rule of trace.Call.Totals, for the sums that a rank keeps of calls that no agent reads. */
#ifndef MPITRACE_MOVED_H
#define MPITRACE_MOVED_H

#include "traits.h"

INLINE uint64_t known(int64_t bytes) { return bytes > 0 ? bytes : 0; }

INLINE uint64_t taken(const struct mt_status *status, int peer, int64_t room) {
	return peer == MT_PROC_NULL ? 0 : known(status && status->bytes < room ? status->bytes : room);
}

/* A send counts as it begins, and a receive as it ends. what is an MT_SKIPPED_ kind of event, and one
 * that succeeded. A collective is not yet scaled to its communicator. */
INLINE uint64_t bytes_moved(struct traits is, const struct mt_signature *s, unsigned what, const struct mt_status *status) {
	bool call = what == MT_SKIPPED_CALL;
	if (what == MT_SKIPPED_POLLS || is.only_probes || (call && is.persistent)) return 0;
	bool begins = what != MT_SKIPPED_END, ends = call ? !is.makes_request : !begins;
	if (is.class == RECV) return ends ? taken(status, s->peer, s->bytes) : 0;
	if (!begins) return 0;
	if (is.class == COLLECTIVE) return known(s->bytes);
	uint64_t own = taken(is.class == SENDRECV ? NULL : status, s->peer, s->bytes);
	uint64_t received = is.class == SENDRECV && ends ? taken(status, s->recv_peer, s->recv_bytes) : 0;
	return own > received ? own : received;
}

#endif
