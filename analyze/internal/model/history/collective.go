package history

import (
	"math"
	"slices"

	"mpitrace/analyze/internal/model/clock"
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/internal/model/unbuffered"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

const (
	// finale stands for MPI_Finalize, at which ranks wait for each other in most libraries.
	finale trace.CommID = 0
	// maxScanned is the size of communicator up to which a call that left before all had arrived
	// is searched for the member that it waited for.
	maxScanned = 64
	maxLaggers = 4
	// maxEntries bounds the calls that a communicator keeps of its unfinished collectives.
	maxEntries = 1 << 19
)

// comm is the order of collectives on one communicator, window or file.
type comm struct {
	*trace.Comm
	size      int // its members that the trace has
	members   map[int32]*member
	joined    []*member
	instances ring[instance]
	entries   int
	diverged  uint64 // the place of the first mismatch

	failures *ledger.Order // how its failed collectives are read; nil until there is one
	doubtful bool          // after them, calls that disagree prove nothing
}

type member struct {
	comm    *comm
	rank    *rank
	place   uint64   // of its next collective
	base    baseline // from its last one; theirs is unused
	arrival arrival  // at the one before place
	// caughtUp is the end of its last collective that no member, or no neighbour, had yet to begin.
	caughtUp int64
}

// instance is one collective, for as long as a member has yet to leave it.
type instance struct {
	arrived, left int
	last, root    arrival
	// entries has the members' calls. Unless they are suspect, they plainly agree.
	entries []ledger.Entry
	suspect bool
	// mixed says that their datatypes are yet to be compared.
	mixed   bool
	meeting uint64
	laggers []unbuffered.Need // the members that have not arrived in the replay without buffering
	early   []earlyExit

	// These tie the clocks: the member whose call was briefest, so that it came last by any clock,
	// and the exit that is earliest by the present ones.
	briefest, firstExit clock.Moment
	briefestExit        clock.Moment
	timed               bool // briefest is known
}

// arrival is a member as it began a collective.
type arrival struct {
	rank *rank
	stamp
	sinceLast int64 // its waiting since the last collective of the communicator
	met       meeting
}

// meeting is the last collective at which a rank and all other members were present at once.
type meeting struct {
	id         uint64
	at, waited int64
}

// member returns a rank's part in a communicator, or nil if that is unknown.
func (p *pass) member(r *rank, id trace.CommID) *member {
	c := p.comms[id]
	if c == nil {
		known := p.job.Comm(id)
		if id == finale {
			known = &trace.Comm{Members: p.job.Comm(trace.World).Members}
		}
		if known == nil {
			return nil
		}
		c = &comm{Comm: known, members: map[int32]*member{}, diverged: math.MaxUint64}
		for rank := range slices.Concat(known.Members, known.Remote).All {
			if p.rank(rank) != nil {
				c.size++
			}
		}
		p.comms[id] = c
	}
	m := c.members[r.Rank]
	if m == nil {
		m = &member{comm: c, rank: r, base: baseline{at: math.MinInt64}, caughtUp: longAgo}
		c.members[r.Rank], c.joined = m, append(c.joined, m)
	}
	return m
}

// planFailure gives a failed collective its place, if that is how the members' states fit together.
func (p *pass) planFailure(r *rank, pl *plan, call *trace.Call) {
	m := p.member(r, call.Comm)
	if m == nil {
		return
	}
	c := m.comm
	if c.failures == nil {
		c.failures = ledger.OrderWithFailures(p.job, r.Rank, c.ID)
	}
	c.doubtful = c.doubtful || c.failures == nil || c.failures.Doubtful()
	if c.failures != nil && c.failures.TookPlace(r.Rank, call.Signature) {
		pl.ops = append(pl.ops, opPlan{Kind: trace.OpCollective, Begins: true, Ends: true, Origin: call.Signature, member: m})
	}
}

func (m *member) skipTo(place uint64) {
	if m != nil {
		m.place, m.arrival = place, arrival{}
		m.comm.instances.floor = max(m.comm.instances.floor, place)
	}
}

func (p *pass) arrive(r *rank, op *opPlan) begun {
	m := op.member
	if m == nil {
		return begun{}
	}
	c, place := m.comm, m.place
	m.place++
	a := &m.arrival
	a.rank, a.sinceLast, a.met = r, r.waited-m.base.mine, r.met
	r.mark(&a.stamp)
	in := c.instances.find(place)
	if in == nil {
		if in = c.instances.add(place, &p.spareBytes); in == nil {
			return begun{}
		}
		p.meetings++
		c.entries -= len(in.entries)
		*in = instance{entries: in.entries[:0], laggers: in.laggers[:0], early: in.early[:0], meeting: p.meetings, last: m.arrival}
	}
	if r.enter > in.last.at {
		in.last = m.arrival
	}
	if peer := op.Origin.Peer; peer == r.Rank || peer == trace.IsRoot {
		in.root = m.arrival
	}
	if p.replay.Lags(r.Rank, r.index) && len(in.laggers) < maxScanned {
		in.laggers = append(in.laggers, unbuffered.Need{Peer: r.Rank, Until: r.index})
	}
	in.arrived++
	p.compare(c, place, in, r, op)
	p.releaseEarly(r, c, place, in, op.Origin)
	if p.survey != nil && c.synchronises(place, in, op.Origin) {
		p.surveyArrival(r, in, op)
	}
	return begun{member: m, number: place}
}

// compare checks a member's call against the others', once all are there.
func (p *pass) compare(c *comm, place uint64, in *instance, r *rank, op *opPlan) {
	call := op.Origin
	if len(in.entries) > 0 {
		first := in.entries[0].Call
		in.suspect = in.suspect || call.Func != first.Func || call.Peer != first.Peer || call.Op != first.Op ||
			call.Bytes != first.Bytes && call.Func.Info().Has(calls.SameSize)
	}
	in.mixed = in.mixed || mixesTypes(in, op)
	if op.unchecked {
		in.suspect, op.unchecked = true, false
	}
	if len(in.entries) == 0 || c.entries < maxEntries+4*c.size {
		in.entries = append(in.entries, ledger.Entry{Rank: r.Rank, Call: call})
		c.entries++
	}
	if in.suspect && in.arrived == c.size {
		p.check(c, place, in)
	}
	if in.mixed && in.arrived == c.size {
		p.compareMembers(c, place, in)
	}
}

func (p *pass) check(c *comm, place uint64, in *instance) {
	in.suspect = false
	if place < c.diverged && c.ID != finale {
		if mismatch := ledger.Compare(c.Comm, place, in.entries); mismatch != nil {
			if c.diverged = place; !c.doubtful {
				p.Mismatches[c.ID] = mismatch
			}
		}
	}
}

// checkUnfinished compares the collectives that some members were not seen to begin.
func (p *pass) checkUnfinished(c *comm) {
	for place, in := range c.instances.all {
		if in.suspect {
			p.check(c, place, in)
		}
		if in.mixed {
			p.compareMembers(c, place, in)
		}
	}
}

// binds returns whose arrival a call of a collective certainly needs.
func (c *comm) binds(place uint64, in *instance, call *trace.Signature) calls.Flow {
	info := call.Func.Info()
	if in.suspect || place >= c.diverged || len(c.Remote) > 0 || call.Bytes <= 0 && info.Has(calls.SameSize) ||
		info.Flow != calls.AllToAll && !info.Has(calls.SameSize) || info.Has(calls.Persistent) && c.Kind != trace.PersistentCollective {
		return calls.Loose
	}
	return info.Flow
}

func (c *comm) synchronises(place uint64, in *instance, call *trace.Signature) bool {
	return c.binds(place, in, call) == calls.AllToAll
}

func (p *pass) leave(r *rank, t *transfer, w *wait) {
	m, c, call := t.member, t.member.comm, t.op.Origin
	in := c.instances.find(t.number)
	if in == nil {
		p.hearAll(r)
		return
	}
	complete, flow := in.arrived >= c.size && in.last.at <= r.exit, c.binds(t.number, in, call)
	if c.ID != finale {
		p.hearCollective(r, in, flow, complete)
	}
	if a := m.awaited(t.number, in, call, complete); a != nil && !t.op.Freed {
		w.offerArrival(m, a)
	}
	if complete || call.Func.Info().Flow == calls.Neighbors {
		m.caughtUp = r.exit
	}
	if complete && flow == calls.AllToAll {
		w.meeting, w.ofAll = in.meeting, c.size == len(p.present) && t.op.Begins
		if c.size == len(p.present) && r.wildcards <= 0 && t.op.Begins {
			r.adaptiveFrom = math.MaxUint64
		}
	}
	if p.survey != nil && !t.op.Freed {
		p.surveyExit(r, in, flow, t.op)
	}
	if len(in.laggers) > 0 && r.plan.awaitsAll {
		p.awaitLaggers(r, in, flow, call)
	}
	p.awaitTakers(r, t, in, flow)
	if in.left++; in.left == c.size {
		c.entries -= len(in.entries)
		in.entries = in.entries[:0]
		c.instances.free(t.number)
		if info := call.Func.Info(); len(info.Params) == 1 && info.Params[0][0] == '*' {
			c.instances.clear(&p.spareBytes)
			delete(p.comms, c.ID) // the call freed it
		}
	}
}

// awaited returns the arrival that let a member leave a collective, or nil.
func (m *member) awaited(place uint64, in *instance, call *trace.Signature, complete bool) *arrival {
	switch flow := call.Func.Info().Flow; {
	case complete && flow != calls.Neighbors:
		return &in.last
	case flow == calls.OneToAll && in.root.rank != nil:
		return &in.root
	case flow != calls.Neighbors && flow != calls.Prefix && len(call.RecvSizes) == 0:
		return nil
	}
	var latest *arrival
	consider := func(other *member) {
		if other == nil || other.place != place+1 || other.arrival.rank == nil {
			return
		}
		if a := &other.arrival; a.at <= m.rank.exit && (latest == nil || a.at > latest.at) {
			latest = a
		}
	}
	if sources := m.sources(); len(sources) > 0 && call.Func.Info().Flow == calls.Neighbors {
		for _, source := range sources {
			consider(m.comm.members[source])
		}
	} else if m.comm.size <= maxScanned {
		for _, other := range m.comm.joined {
			consider(other)
		}
	}
	if complete && (latest == nil || slices.Contains(m.sources(), in.last.rank.Rank)) {
		return &in.last
	}
	return latest
}

func (m *member) sources() []int32 {
	for i := range m.rank.uses {
		if use := &m.rank.uses[i]; use.ID == m.comm.ID {
			return use.Sources
		}
	}
	return nil
}

// awaitLaggers gives the replay without buffering the members that a call needs and it has yet to reach.
func (p *pass) awaitLaggers(r *rank, in *instance, flow calls.Flow, call *trace.Signature) {
	in.laggers = slices.DeleteFunc(in.laggers, func(n unbuffered.Need) bool { return !p.replay.Lags(n.Peer, n.Until) })
	for _, need := range in.laggers[:min(len(in.laggers), maxLaggers)] {
		if need.Peer != r.Rank && (flow == calls.AllToAll ||
			flow == calls.OneToAll && need.Peer == call.Peer || flow == calls.AllToOne && r.Rank == call.Peer) {
			need.Call, need.Origin = r.index, call
			p.replay.Add(r.Rank, need)
		}
	}
}
