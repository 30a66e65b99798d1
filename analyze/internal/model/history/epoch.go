package history

import (
	"math"

	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// epochs is a rank's use of post, start, complete and wait on one window. An origin waits for its
// targets to post, and a target for its origins to complete.
type epochs struct {
	origins, targets trace.Members
	// These have the last two calls, since the head of a rank may lie ahead of the call that looks.
	posts, completes [2]stamp
	closed           int64 // the end of its last MPI_Win_wait or MPI_Win_complete
}

const maxWindows = 1 << 10

func (r *rank) publishEpoch() {
	call := r.head.Call
	e := r.windows[call.Comm]
	if e == nil {
		if len(r.windows) == 0 || len(r.windows) == maxWindows {
			r.windows = map[trace.CommID]*epochs{}
		}
		none := [2]stamp{{at: longAgo}, {at: longAgo}}
		e = &epochs{posts: none, completes: none, closed: longAgo}
		r.windows[call.Comm] = e
	}
	switch r.plan.class {
	case calls.WinPost:
		e.origins, e.posts[1] = call.Group, e.posts[0]
		r.mark(&e.posts[0])
	case calls.WinStart:
		e.targets = call.Group
	case calls.WinComplete:
		e.completes[1] = e.completes[0]
		r.mark(&e.completes[0])
	}
}

func (p *pass) awaitEpoch(r *rank, w *wait) {
	window := r.head.Call.Comm
	group, kind := r.windows[window].targets, LateReceiver
	if r.plan.class == calls.WinWait {
		group, kind = r.windows[window].origins, LateSender
	}
	for id := range group.All {
		peer := p.rank(id)
		if peer == nil || peer.windows[window] == nil {
			continue
		}
		stamps := &peer.windows[window].posts
		if kind == LateSender {
			stamps = &peer.windows[window].completes
		}
		for i := range stamps {
			w.offer(r, peer, &stamps[i], &baseline{at: math.MinInt64}, kind)
		}
	}
	e := r.windows[window]
	if w.since = max(w.since, e.closed); r.plan.class != calls.WinStart {
		e.closed = r.exit
	}
}
