package waitfor

import (
	"slices"

	"mpitrace/analyze/internal/model/andor"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// Holding is a lock that a rank has taken and not released.
type Holding struct {
	Rank int32
	Call *trace.Signature // its Peer is the target, or NoPeer for all of them
}

func (h Holding) exclusive() bool { return h.Call.Op == "exclusive" }

// locks is the holdings of one window, by target.
type locks map[int32][]Holding

// holdings returns a rank's locks on a window: its targets with more locks than unlocks.
func holdings(rank int32, use *trace.CommUse) []Holding {
	if use == nil {
		return nil
	}
	type balance struct {
		held   int64
		latest trace.CallCount
	}
	targets := map[int32]balance{}
	for _, c := range use.Calls {
		if c.Last == nil {
			continue
		}
		b := targets[c.Last.Peer]
		switch c.Last.Func.Info().Class {
		case calls.Lock:
			b.held += int64(c.Count)
			if c.At >= b.latest.At {
				b.latest = c
			}
		case calls.Unlock:
			b.held -= int64(c.Count)
		default:
			continue
		}
		targets[c.Last.Peer] = b
	}
	var held []Holding
	for _, b := range targets {
		if b.held > 0 && b.latest.Last != nil {
			held = append(held, Holding{rank, b.latest.Last})
		}
	}
	slices.SortFunc(held, func(a, b Holding) int { return int(a.Call.Peer - b.Call.Peer) })
	return held
}

// locksOf leaves out a holder that is itself in a one-sided call on that target. A library may put
// off taking a lock until it is used, so that rank may be in the queue and not at its head.
func (g *Graph) locksOf(window trace.CommID) locks {
	if g.locks == nil {
		g.locks = map[trace.CommID]locks{}
		for rank, r := range g.in.Job.Ranks {
			for i := 0; r != nil && i < len(r.Ledger.Comms); i++ {
				g.addLocks(int32(rank), &r.Ledger.Comms[i])
			}
		}
	}
	return g.locks[window]
}

func (g *Graph) addLocks(rank int32, use *trace.CommUse) {
	if comm := g.in.Job.Comm(use.ID); comm == nil || comm.Kind != trace.Window {
		return
	}
	if g.locks[use.ID] == nil {
		g.locks[use.ID] = locks{}
	}
	for _, h := range holdings(rank, use) {
		queued := slices.ContainsFunc(g.Of(rank), func(w Wait) bool {
			return w.Call != nil && w.Call.Comm == use.ID && usesLock(w.Call) && (w.Call.Peer == h.Call.Peer || h.Call.Peer < 0)
		})
		if !queued {
			g.locks[use.ID][h.Call.Peer] = append(g.locks[use.ID][h.Call.Peer], h)
		}
	}
}

func usesLock(call *trace.Signature) bool {
	class := call.Func.Info().Class
	return class == calls.Unlock || class == calls.Flush || class == calls.OneSided
}

// wanted returns the lock that a call takes or relies on, or nil.
func (g *Graph) wanted(rank int32, call *trace.Signature) *trace.Signature {
	if !usesLock(call) {
		return call
	}
	for _, h := range holdings(rank, g.in.Job.Use(rank, call.Comm)) {
		if h.Call.Peer == call.Peer || h.Call.Peer < 0 || call.Peer < 0 {
			return h.Call
		}
	}
	return nil
}

// Holders returns the locks that stand in the way of a rank's one-sided call.
func (g *Graph) Holders(rank int32, call *trace.Signature) []Holding {
	lock := g.wanted(rank, call)
	if lock == nil {
		return nil
	}
	var conflicts []Holding
	for target, held := range g.locksOf(call.Comm) {
		if target == call.Peer || target < 0 || call.Peer < 0 {
			for _, h := range held {
				if h.exclusive() || lock.Op == "exclusive" {
					conflicts = append(conflicts, h)
				}
			}
		}
	}
	slices.SortFunc(conflicts, func(a, b Holding) int { return int(a.Rank - b.Rank) })
	return conflicts
}

func (g *Graph) lockNeed(rank int32, call *trace.Signature) Need {
	type queue struct {
		window trace.CommID
		target int32
		op     string
	}
	node := g.never
	if lock := g.wanted(rank, call); lock != nil {
		node = g.share(queue{call.Comm, call.Peer, lock.Op}, func() andor.Node {
			var ranks []int32
			for _, h := range g.Holders(rank, call) {
				ranks = append(ranks, h.Rank)
			}
			return g.anyOf(ranks)
		})
	}
	switch {
	case node != g.never:
		return Need{Reason: Lock, Origin: call, Peer: call.Peer, node: node}
	case call.Peer < 0:
		return Need{Reason: Unnamed, Origin: call}
	}
	return g.underWay(call, call.Peer, true)
}

// epochs counts a rank's calls of post, start, complete and wait on a window.
type epochs struct {
	use  *trace.CommUse
	open *trace.Signature
}

func (g *Graph) epochsOf(rank int32, window trace.CommID) epochs {
	e := epochs{use: g.in.Job.Use(rank, window)}
	if e.use == nil {
		e.use = &trace.CommUse{}
	}
	for _, w := range g.Of(rank) {
		if w.Call != nil && w.Call.Comm == window && !w.Polls {
			e.open = w.Call
		}
	}
	return e
}

// count returns how many calls of a class have begun whose group has the peer, or with NoPeer how
// many in all, and the latest of the class.
func (e epochs) count(class calls.Class, peer int32) (n uint64, latest *trace.Signature) {
	var at trace.Time
	add := func(c trace.CallCount) {
		if c.Last == nil || c.Last.Func.Info().Class != class {
			return
		}
		if peer == trace.NoPeer || c.Last.Group.Index(peer) >= 0 {
			n += c.Count
		}
		if c.At >= at {
			at, latest = c.At, c.Last
		}
	}
	for _, c := range e.use.Calls {
		add(c)
	}
	add(trace.CallCount{Last: e.open, Count: 1, At: at})
	return n, latest
}

// completed returns how many access epochs toward a target a rank has ended, or is ending.
func (e epochs) completed(target int32) uint64 {
	n, _ := e.count(calls.WinStart, target)
	starts, latest := e.count(calls.WinStart, trace.NoPeer)
	if ends, _ := e.count(calls.WinComplete, trace.NoPeer); starts > ends && latest.Group.Index(target) >= 0 {
		n--
	}
	return n
}

// epochNeeds pairs a rank's nth start toward a target with that target's nth post toward it.
func (g *Graph) epochNeeds(rank int32, call *trace.Signature) []Need {
	own, class := g.epochsOf(rank, call.Comm), calls.WinStart
	exposing := call.Func.Info().Class == calls.WinWait
	if exposing {
		class = calls.WinPost
	}
	_, opened := own.count(class, trace.NoPeer)
	if opened == nil || opened.Group.Len() > len(g.in.Processes) {
		return nil
	}
	var needs []Need
	for peer := range opened.Group.All {
		theirs := g.epochsOf(peer, call.Comm)
		begun, _ := own.count(class, peer)
		answered, _ := theirs.count(calls.WinPost, rank)
		if exposing {
			answered = theirs.completed(rank)
		}
		switch {
		case g.in.Job.Rank(peer) == nil:
			needs = append(needs, Need{Reason: Unverified, Origin: call, Peer: peer, node: g.rankNode(peer)})
		case answered < begun:
			needs = append(needs, Need{Reason: Epoch, Origin: call, Peer: peer, Certain: exposing, node: peer})
		}
	}
	if needs == nil {
		for peer := range opened.Group.All {
			needs = append(needs, g.underWay(call, peer, !exposing))
		}
	}
	return needs
}
