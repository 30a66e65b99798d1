package history

import (
	"math"

	"mpitrace/analyze/internal/model/clock"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/trace"
)

// rank is where the pass stands in one rank.
type rank struct {
	head        *trace.Event
	enter, exit int64 // of the head
	plan        *plan
	index       uint64
	ending      []transfer  // the operations that the head ends
	plans       []plan      // by the Index of their calls
	piece       clock.Piece // of clock, around the head
	host        int32

	threaded bool
	helper   bool // the head is not of the main thread
	resumed  bool // a call has been read since the start or the last gap

	left         int64 // the exit of the call before the head, in the main thread
	pollingSince int64 // the start of the dense polling that the head ends, or never
	stretch      stretch
	earlier      stretch // the one before that
	work         workLog
	// adaptiveFrom is the first call since which the rank's course may depend on timing.
	adaptiveFrom uint64
	waited       int64 // the length of its log
	met          meeting
	ready        int64 // when MPI_Init returned
	excused      int64 // its waiting that was put down to MPI_Init
	unseen       int64 // waiting since the path last moved
	overlapped   int64 // how much of its time outside MPI has been set against transfers
	RankTime
	causality
	reader
	recent recentWaits
	log    waitLog
	path   *hop

	clock     *clock.Clock
	requests  map[requestKey]*begun
	channels  []*channel
	uses      []trace.CommUse
	wildcards int   // receives from any source that are pending
	pollTime  int64 // threshold.DensePoll, stretched by the rank's lack of a core
	election  election
	windows   map[trace.CommID]*epochs

	resumedAt   int64
	adriftSince int64
	afterGap    bool
	adrift      bool // since a gap, the numbers of its messages and collectives are unknown
	// untracked says that, since a gap, not all of its channels can be numbered.
	untracked bool
}

// stretch is the longest recent piece of a rank's work. A large message may have waited for its end.
type stretch struct {
	code     int32
	from, to int64
}

// stamp is the state of a rank as it began a call.
type stamp struct {
	at     int64
	waited int64
	index  uint64
	code   int32
	thread uint16
}

func newRank(job *trace.Job, state *trace.Rank, host int32, c *clock.Clock) *rank {
	slowdown := 1 + state.Process.RunDelay.Seconds()/max(state.Process.CPUTime.Seconds(), 0.01)
	return &rank{
		election: election{lead: firstLead}, work: newWorkLog(job.Size),
		pollTime: int64(threshold.DensePoll * min(max(slowdown, 1), 20)),
		plan:     new(plan), RankTime: RankTime{Rank: state.Rank}, host: host, clock: c, reader: reader{cursor: job.Events(state.Rank)},
		uses: state.Ledger.Comms, threaded: len(state.Threads) > 1, adaptiveFrom: math.MaxUint64, ready: longAgo,
	}
}

// mark fills a stamp in place, which is much quicker than copying a new one over it.
func (r *rank) mark(s *stamp) {
	s.at, s.waited, s.index, s.code, s.thread = r.enter, r.waited, r.index, r.plan.code, r.plan.thread
}

func (r *rank) moment(at int64) clock.Moment { return clock.Moment{Host: r.host, At: at} }

func (r *rank) resume() {
	r.resumed, r.resumedAt, r.left, r.pollingSince = true, r.enter, r.enter, never
	r.stretch = stretch{r.plan.code, r.enter, r.enter}
	r.heard, r.watched = r.enter, nil
}

// worked notes a piece of work. An earlier one stands while it is longer than the time since.
func (r *rank) worked(code int32, from, to int64) {
	if !r.helper && to > from {
		r.work.add(code, from, to)
	}
	if s := &r.stretch; to-from >= s.to-s.from-(from-s.to) {
		r.earlier = *s
		s.code, s.from, s.to = code, from, to
	}
}

// account adds the head to the totals.
func (r *rank) account(waiting int64) {
	duration := r.exit - r.enter
	switch {
	case r.helper:
		if r.plan.cell != nil {
			r.plan.cell.add(r.plan.bytes, duration, waiting)
			r.Helping += duration
		}
		return
	case r.plan.cell != nil:
		r.plan.cell.add(r.plan.bytes, duration, waiting)
		r.InMPI += duration
		r.Waiting += waiting
		r.worked(r.plan.code+1, r.enter+waiting, r.exit)
		r.pollingSince = never
	case r.plan.starts:
		r.ready, r.left = r.exit, r.exit
		r.StartUp += duration
	default:
		r.accountPolls()
	}
	r.Covered += r.exit - r.left
	r.left = r.exit
}

// passOver leaves the head out of the totals.
func (r *rank) passOver() {
	if !r.helper {
		r.left, r.pollingSince = r.exit, never
	}
}

// accountBrief is account for the most common case: a brief call of the main thread that did not wait.
func (r *rank) accountBrief(pl *plan) {
	pl.cell.add(pl.bytes, r.exit-r.enter, 0)
	r.work.add(pl.code+1, r.enter, r.exit)
	r.InMPI += r.exit - r.enter
	r.Covered += r.exit - r.left
	r.left, r.pollingSince = r.exit, never
}

func (r *rank) accountPolls() {
	r.Polling += r.exit - max(r.enter, r.left)
	switch {
	case (r.exit-r.enter)/r.pollTime >= int64(r.head.Count):
		r.pollingSince = never
		r.worked(r.plan.code, r.enter, r.exit)
	case r.pollingSince == never || r.enter-r.left > r.pollTime:
		r.pollingSince = r.enter
	}
}
