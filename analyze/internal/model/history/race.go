package history

import (
	"slices"

	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// A wildcard receive races if a message of another sender fits it, is not for an earlier receive, and
// was sent by a rank that can't have known that the wildcard had matched.
//
// What a rank knows is one moment: it has heard of no match that any wildcard made after that.
// Messages and collectives pass the moment on, and a call whose partners are unknown moves it to the
// present. So it is never too early, which can hide a race but not make one.

const (
	maxWatched = 8 // wildcards of a rank, the latest
	maxRaced   = 4 // lines of a rank
	// A rank's wildcards may look at firstLooks channels, and looksPerCall more with each of its calls.
	firstLooks, looksPerCall = 1 << 12, 4
)

// Race is a wildcard receive or probe, the send that it met, and one that it could have met.
type Race struct {
	Rank         int32
	Wildcard     *trace.Signature
	Taken, Rival Sender
}

// Sender is the call that began a send.
type Sender struct {
	Rank int32
	Code
}

// wildcard is a receive or probe from any source that may yet prove to race.
type wildcard struct {
	Race
	channel *channel // of the message that it takes
	number  uint64
	tag     int32
	posted  int64
	matched int64 // by when it had surely matched; never until that is known
	ended   bool
	// rivalHeard is what the Rival knew as it sent, or never without one.
	rivalHeard int64
}

// causality is a rank's part in the search for races.
type causality struct {
	heard   int64
	chooses bool // it has posted a wildcard
	watched []wildcard
	raced   []trace.SiteID
	looks   uint64
}

// clockDoubt returns by how much the moments of two ranks may be out of order.
func (p *pass) clockDoubt() int64 {
	if len(p.job.Hosts) < 2 {
		return 0
	}
	return p.Clocks.WorstError()
}

// tellsUnseen reports whether a call can learn from other ranks in a way that the pass does not follow.
func tellsUnseen(call *trace.Call) bool {
	switch call.Func.Info().Class {
	case calls.Init, calls.Send, calls.Recv, calls.Sendrecv, calls.MatchedRecv, calls.Start, calls.WaitAll, calls.WaitAny, calls.Collective:
		return call.Result != 0 || slices.ContainsFunc(call.Ops, func(op trace.Op) bool {
			return op.Ends && (op.Kind == trace.OpOther || op.Origin.Func.Info().Has(calls.Synchronous))
		})
	case calls.Finalize: // it tells nothing that a later send could pass on
		return false
	default:
		return !call.Folded
	}
}

// hearAll has a rank know all that happened before its head returned.
func (p *pass) hearAll(r *rank) { r.heard = max(r.heard, r.exit+p.doubt) }

// knewAt returns what a rank may have known as it began a call.
func (p *pass) knewAt(r *rank, at int64) int64 {
	if r.threaded {
		return at + p.doubt
	}
	return min(r.heard, at+p.doubt)
}

// hearMessage passes on what the sender knew, which includes its own matches.
func (p *pass) hearMessage(c *channel, number uint64, m *message) {
	r := c.to
	switch {
	case c.loose || c.from.threaded:
		p.hearAll(r)
	case c.from.chooses:
		r.heard = max(r.heard, m.send.at, p.knewAt(c.from, m.send.at))
	default:
		r.heard = max(r.heard, p.knewAt(c.from, m.send.at))
	}
	for i := range r.watched {
		// A later message of the same sender can't overtake the one that a wildcard takes.
		if w := &r.watched[i]; !w.ended && w.channel.from == c.from && w.channel.key.comm == c.key.comm {
			if w.matched = min(w.matched, r.exit); w.channel == c && w.number == number {
				p.endWildcard(r, w, m)
			}
		}
	}
}

// hearCollective passes on what the members knew whose data a collective needs.
func (p *pass) hearCollective(r *rank, in *instance, flow calls.Flow, complete bool) {
	switch root := in.root.rank; {
	case flow == calls.OneToAll && root == r, flow == calls.AllToOne && root != r:
	case flow == calls.OneToAll && root != nil:
		r.heard = max(r.heard, in.root.at+p.doubt)
	case complete:
		r.heard = max(r.heard, in.last.at+p.doubt)
	default:
		p.hearAll(r)
	}
}

// watch begins to follow a wildcard, which takes a message of a channel. It returns nil if that is needless.
func (p *pass) watch(call *trace.Signature, c *channel, number uint64) *wildcard {
	r := c.to
	if r.chooses = true; r.threaded || c.loose || len(r.raced) == maxRaced || slices.Contains(r.raced, call.Site) {
		return nil
	}
	if len(r.watched) == maxWatched {
		r.watched = slices.Delete(r.watched, 0, maxWatched/2)
	}
	r.watched = append(r.watched, wildcard{
		Race: Race{Rank: r.Rank, Wildcard: call}, channel: c, number: number, tag: call.Tag, posted: r.enter, matched: never, rivalHeard: never,
	})
	w := &r.watched[len(r.watched)-1]
	if call.Func.Info().Class == calls.Sendrecv {
		w.tag = call.RecvTag
	}
	if r.Backlog.length > c.early && r.looks < firstLooks+looksPerCall*r.index {
		r.looks += uint64(len(r.channels))
		for _, other := range r.channels {
			if m := other.messages.find(other.posted); other.to == r && m != nil && m.state&sendBegun != 0 {
				p.contend(w, other, m)
			}
		}
	}
	return w
}

// watchProbe follows a wildcard probe that has found the next message of a channel.
func (p *pass) watchProbe(call *trace.Signature, c *channel, m *message) {
	if w := p.watch(call, c, c.posted); w != nil {
		w.matched = c.to.exit
		p.endWildcard(c.to, w, m)
	}
}

// offerToWildcards shows a message that has just been sent to the wildcards of its receiver.
func (p *pass) offerToWildcards(c *channel, m *message) {
	for i := range c.to.watched {
		w := &c.to.watched[i]
		if m.state&overtaken == 0 && (m.state&recvBegun == 0 || m.recv.at > w.posted) {
			p.contend(w, c, m)
		}
	}
}

// contend makes a message the rival of a wildcard, if it fits and its sender knew least.
func (p *pass) contend(w *wildcard, c *channel, m *message) {
	if c.from == w.channel.from || c.loose || c.key.comm != w.channel.key.comm || w.tag != trace.AnyTag && w.tag != c.key.tag {
		return
	}
	heard := p.knewAt(c.from, m.send.at)
	if c.from == c.to {
		heard = m.send.at
	}
	if heard < w.rivalHeard {
		w.Rival, w.rivalHeard = Sender{c.from.Rank, p.Codes[m.send.code]}, heard
		p.judge(c.to, w)
	}
}

func (p *pass) endWildcard(r *rank, w *wildcard, m *message) {
	w.Taken, w.ended = Sender{w.channel.from.Rank, p.Codes[m.send.code]}, true
	// The end of a synchronous send tells of the match before the receive returns. A started send may be one.
	if info := w.Taken.Func.Info(); info.Has(calls.Synchronous) || info.Class == calls.Start || w.Taken.Func == 0 {
		w.matched = w.posted
	}
	p.judge(r, w)
}

func (p *pass) judge(r *rank, w *wildcard) {
	if w.ended && w.rivalHeard < w.matched && len(r.raced) < maxRaced && !slices.Contains(r.raced, w.Wildcard.Site) {
		r.raced, p.Races = append(r.raced, w.Wildcard.Site), append(p.Races, w.Race)
	}
}
