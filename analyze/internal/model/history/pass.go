package history

import (
	"time"

	"mpitrace/analyze/internal/model/clock"
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/internal/model/unbuffered"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/shim/calls"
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
	doubt   int64         // of the clocks
	survey  *clock.Survey // nil if the clocks are not in question
	replay  *unbuffered.Replay

	channels   map[channelKey]*channel
	pairs      map[[2]int32]*[2]baseline
	sweepAt    int  // the number of channels at which idle ones are dropped
	swept      bool // so that a new channel may have had messages before
	comms      map[trace.CommID]*comm
	clashing   map[*channel]*ledger.Clashes
	cells      map[cellKey]*Cell
	codes      map[Code]int32
	lines      map[trace.LineKey]trace.SiteID
	excess     excess
	spareBytes int // what rings may still grow by
	meetings   uint64
	hopAfter   int64
	drifting   int // ranks that are adrift

	suspensions []Span // those of the Gaps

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
		lines: map[trace.LineKey]trace.SiteID{},
	}
	p.origin, _ = clocks.Origin()
	p.doubt = p.clockDoubt()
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
	p.addSuspensions()
	p.hopAfter = int64(longest) / maxLegs(job.Size)
	return p
}

// run reads at most limit events of each rank.
func (p *pass) run(limit uint64) {
	defer startDecoders(p.present)()
	exits := make([]int64, len(p.present))
	for i, r := range p.present {
		if exits[i] = never; p.publishNext(r) {
			exits[i] = min(r.exit, never-1)
		}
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
	p.resolve(r)
	first, last := r.index, min(r.index+maxAhead, limit)
	if p.visit != nil || r.threaded {
		last = first
	}
	exit := int64(never)
	for r.index++; r.index < limit && p.publishNext(r); r.index++ {
		if r.index >= last || len(r.ending) > 0 || r.plan.probes || p.Suspended > 0 {
			exit = min(r.exit, never-1)
			break
		}
		if r.Backlog.Longest >= threshold.LongQueue {
			p.addSearch(r, 0)
		}
		if pl := r.plan; p.unheld(r.exit) && !pl.starts {
			r.passOver()
		} else if pl.cell != nil && r.exit-r.enter < threshold.BriefCall {
			r.accountBrief(pl)
		} else {
			r.account(0)
		}
	}
	p.done += int64(r.index - first)
	return exit
}

// publishNext makes a rank's next call its head, and reports whether there is one.
func (p *pass) publishNext(r *rank) bool {
	if r.plan.unfollowed {
		p.hearAll(r)
	}
	if r.next == len(r.events) && !p.refill(r) {
		return false
	}
	head := &r.events[r.next]
	r.head, r.ending = head, r.ending[:0]
	r.next++
	if head.Enter >= r.piece.From && head.Exit < r.piece.To {
		r.enter, r.exit = r.piece.At(head.Enter), r.piece.At(head.Exit)
	} else {
		r.enter, r.exit, r.piece = r.clock.At(head.Enter), r.clock.At(head.Exit), r.clock.Piece(head.Exit)
	}
	// In a loop, a call is mostly followed by the same one as last time.
	pl := r.plan.next
	if pl == nil || pl.call != head.Call {
		pl = p.planOf(r, head.Call)
		r.plan.next = pl
	}
	r.plan = pl
	if pl.unusual || !r.resumed {
		r.publishUnusual()
	}
	r.worked(pl.code, r.left, r.enter)
	if pl.epoch {
		r.publishEpoch()
	}
	for i, ops := 0, pl.ops; i < len(ops); i++ {
		if op := &ops[i]; !op.Ends {
			*op.request = p.begin(r, op)
			op.request.outside = r.outside()
		} else {
			p.publishEnd(r, op)
		}
	}
	return true
}

func (r *rank) publishUnusual() {
	if !r.resumed {
		r.resume()
	}
	r.helper = r.threaded && r.helps()
	if r.plan.adaptive {
		r.adaptiveFrom = min(r.adaptiveFrom, r.index)
	}
}

func (p *pass) begin(r *rank, op *opPlan) begun {
	switch op.Kind {
	case trace.OpSend:
		return p.beginSend(r, op)
	case trace.OpRecv:
		return p.beginRecv(r, op)
	}
	return p.arrive(r, op)
}

// publishEnd notes an operation that the head ends, and may begin too.
func (p *pass) publishEnd(r *rank, op *opPlan) {
	var b begun
	if op.Begins {
		b = p.begin(r, op)
	} else {
		b, *op.request = *op.request, begun{}
		if op.wildcard {
			r.wildcards--
		}
		if b.channel == nil && op.Kind == trace.OpRecv && !op.Cancelled {
			b = p.postLate(r, op, b)
			b.outside = r.outside()
		}
	}
	switch {
	case b.channel == nil && b.member == nil:
		p.hearAll(r)
	case op.Cancelled && b.channel != nil:
		p.withdraw(r, &transfer{op: op, begun: b})
	default:
		r.ending = r.ending[:len(r.ending)+1] // planOf has made room
		t := &r.ending[len(r.ending)-1]
		t.op, t.begun, t.matched = op, b, false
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
	var large ripe
	if r.plan.large {
		large = p.ripeTransfers(r)
	}
	for i := range r.ending {
		switch t := &r.ending[i]; t.op.Kind {
		case trace.OpSend:
			p.endSend(r, t, &w)
		case trace.OpRecv:
			if p.endRecv(r, t, &w); !t.matched {
				p.hearAll(r)
			}
		default:
			p.leave(r, t, &w)
		}
	}
	switch {
	case !r.plan.probes:
	case r.plan.epoch:
		p.awaitEpoch(r, &w)
	case r.plan.class == calls.MatchedRecv:
		p.receiveProbed(r)
	default:
		p.probe(r, &w)
	}
	var waiting int64
	enter, unheld := r.enter, p.unheld(r.exit) && !r.plan.starts
	suspended := p.Suspended > 0 && p.noteSuspended(r)
	if len(p.Gaps) > 0 && !r.plan.starts {
		p.clipToHeld(r, &w)
	}
	if w.peer != nil && !unheld && !suspended {
		waiting = p.charge(r, &w)
	}
	for i := range r.ending {
		r.rebase(&r.ending[i])
	}
	if w.meeting != 0 {
		r.met = meeting{w.meeting, r.exit, r.waited}
	}
	if large.bytes > 0 && !unheld {
		p.addOverlap(r, large, waiting)
	}
	if r.Backlog.Longest >= threshold.LongQueue {
		p.addSearch(r, waiting)
	}
	if w.ofAll && !r.helper {
		r.work.met = [2]int64{r.exit, r.work.met[0]}
	}
	if unheld {
		r.passOver()
	} else {
		r.account(waiting)
	}
	if p.visit != nil {
		p.report(r, enter, waiting)
	}
}

func (p *pass) report(r *rank, enter, waiting int64) {
	s := &p.step
	s.Rank, s.Index, s.Event, s.AfterGap = r.Rank, r.index, *r.head, r.afterGap
	s.Enter, s.Exit, s.Waiting = time.Duration(enter-p.origin), time.Duration(r.exit-p.origin), time.Duration(waiting)
	r.afterGap = false
	p.stopped = p.visit(s)
}
