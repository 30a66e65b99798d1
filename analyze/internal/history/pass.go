package history

import (
	"time"

	"mpitrace/analyze/internal/clock"
	"mpitrace/analyze/internal/ledger"
	"mpitrace/analyze/internal/unbuffered"
	"mpitrace/trace"
)

const (
	progressEvery = 1 << 18
	maxAhead      = 64
)

// pass is one reading of the history.
type pass struct {
	*Result
	job     *trace.Job
	ranks   []*rank // by rank; nil where the trace lacks it
	present []*rank
	origin  int64
	survey  *clock.Survey // nil if the clocks are not in question
	replay  *unbuffered.Replay

	channels   map[channelKey]*channel
	pairs      map[[2]int32]*[2]baseline
	sweepAt    int  // the number of channels at which idle ones are dropped
	swept      bool // so that a new channel may have had messages before
	comms      map[trace.CommID]*comm
	cells      map[cellKey]*Cell
	codes      map[Code]int32
	lines      map[trace.Site]trace.SiteID
	spareBytes int // what rings may still grow by
	meetings   uint64
	hopAfter   int64

	done, progressAt int64
	progress         func(done int64)
	visit            func(*Step) error
	step             Step
	stopped          error
}

func newPass(job *trace.Job, clocks *clock.Set, survey *clock.Survey) *pass {
	p := &pass{
		Result: &Result{
			Clocks: clocks, Codes: []Code{{}, {Inside: true}},
			Links: map[HostPair]*Link{}, Mismatches: map[trace.CommID]*ledger.Mismatch{},
		},
		job: job, ranks: make([]*rank, job.Size), survey: survey, replay: unbuffered.New(job.Size),
		channels: map[channelKey]*channel{}, pairs: map[[2]int32]*[2]baseline{}, sweepAt: channelLimit(job.Size),
		comms: map[trace.CommID]*comm{}, cells: map[cellKey]*Cell{}, codes: map[Code]int32{}, spareBytes: ringBudget,
		lines: map[trace.Site]trace.SiteID{},
	}
	p.origin, _ = clocks.Origin()
	var longest trace.Time
	for i, h := range job.Hosts {
		for _, state := range h.Ranks {
			p.ranks[state.Rank] = newRank(job, state, int32(i), &clocks.Clocks[i])
			longest = max(longest, h.At-state.Start)
		}
	}
	for _, r := range p.ranks {
		if r != nil {
			p.present = append(p.present, r)
		}
	}
	p.hopAfter = int64(longest) / maxLegs(job.Size)
	return p
}

// run reads at most limit events of each rank.
func (p *pass) run(limit uint64) {
	defer startDecoders(p.present)()
	exits := make([]int64, len(p.present))
	for i, r := range p.present {
		exits[i] = p.publishNext(r)
	}
	order := newTournament(exits)
	for order.key != never && p.stopped == nil {
		order.replace(p.turn(p.present[order.winner], limit))
		if p.done >= p.progressAt && p.progress != nil {
			p.progress(p.done)
			p.progressAt += progressEvery
		}
	}
}

// turn resolves the head of a rank, and returns when its next head ends. Calls that end nothing need
// no partner, so unless a walk wants them in order, a few are resolved while the rank is in the cache.
func (p *pass) turn(r *rank, limit uint64) int64 {
	for ahead := 0; ; ahead++ {
		if len(r.ending) == 0 && !r.plan.peeks && p.visit == nil {
			r.account(0)
		} else {
			p.resolve(r)
		}
		p.done++
		if r.index++; r.index >= limit {
			return never
		}
		exit := p.publishNext(r)
		if exit == never || len(r.ending) > 0 || r.plan.peeks || p.visit != nil || ahead == maxAhead || r.threaded {
			return exit
		}
	}
}

// publishNext makes a rank's next call its head, and returns when that ends.
func (p *pass) publishNext(r *rank) int64 {
	if r.next == len(r.events) && !p.refill(r) {
		return never
	}
	r.head = &r.events[r.next]
	r.next++
	r.enter, r.exit = r.clock.At(r.head.Enter), r.clock.At(r.head.Exit)
	// Calls are numbered as they first appear, so in a loop the next plan is mostly the right one.
	if r.slot++; r.slot >= len(r.plans) || r.plans[r.slot].call != r.head.Call {
		if r.slot = r.head.Call.Index(); r.slot >= len(r.plans) || r.plans[r.slot].call != r.head.Call {
			p.makePlan(r, r.head.Call)
		}
	}
	r.plan = &r.plans[r.slot]
	if !r.resumed {
		r.resume()
	}
	r.helper = r.threaded && r.helps()
	r.worked(r.plan.code, r.left, r.enter)
	if r.plan.epoch {
		r.publishEpoch()
	}
	if r.plan.adaptive {
		r.adaptiveFrom = min(r.adaptiveFrom, r.index)
	}
	r.ending = r.ending[:0]
	for i := range r.plan.ops {
		p.publishOp(r, &r.plan.ops[i])
	}
	return min(r.exit, never-1)
}

// publishOp begins an operation of the head, or notes that the head ends it, or both.
func (p *pass) publishOp(r *rank, op *opPlan) {
	var b begun
	switch {
	case !op.Begins:
		b = *op.request
		*op.request = begun{}
		if op.wildcard {
			r.wildcards--
		}
		if b.channel == nil && op.Kind == trace.OpRecv && !op.Cancelled {
			b = p.postLate(r, op, b)
		}
	case op.Kind == trace.OpSend:
		b = p.beginSend(r, op)
	case op.Kind == trace.OpRecv:
		b = p.beginRecv(r, op)
	default:
		b = p.arrive(r, op)
	}
	switch {
	case !op.Ends:
		*op.request = b
	case b.channel == nil && b.member == nil:
	case op.Cancelled && b.channel != nil:
		p.withdraw(r, &transfer{op: op, begun: b})
	default:
		r.ending = append(r.ending, transfer{})
		t := &r.ending[len(r.ending)-1]
		t.op, t.begun = op, b
	}
}

// resolve accounts for the head of a rank.
func (p *pass) resolve(r *rank) {
	if p.visit != nil {
		p.step.Charges, p.step.Received = p.step.Charges[:0], p.step.Received[:0]
	}
	w := wait{from: r.enter, until: r.enter}
	if r.plan.polls && r.pollingSince != never && !r.helper {
		w.from, w.until = r.pollingSince, r.pollingSince
	}
	for i := range r.ending {
		switch t := &r.ending[i]; t.op.Kind {
		case trace.OpSend:
			p.endSend(r, t, &w)
		case trace.OpRecv:
			p.endRecv(r, t, &w)
		default:
			p.leave(r, t, &w)
		}
	}
	switch {
	case !r.plan.peeks:
	case r.plan.epoch:
		p.awaitEpoch(r, &w)
	default:
		p.probe(r, &w)
	}
	var waiting int64
	if w.peer != nil {
		waiting = p.charge(r, &w)
	}
	for i := range r.ending {
		r.rebase(&r.ending[i])
	}
	if w.meeting != 0 {
		r.met = meeting{w.meeting, r.exit, r.waited}
	}
	r.account(waiting)
	if p.visit != nil {
		p.report(r, waiting)
	}
}

func (p *pass) report(r *rank, waiting int64) {
	s := &p.step
	s.Rank, s.Index, s.Event, s.AfterGap = r.Rank, r.index, *r.head, r.afterGap
	s.Enter, s.Exit, s.Waiting = time.Duration(r.enter-p.origin), time.Duration(r.exit-p.origin), time.Duration(waiting)
	r.afterGap = false
	p.stopped = p.visit(s)
}
