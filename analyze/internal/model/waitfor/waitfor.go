// Package waitfor tells from the state of a job what each thread waits for, and whether that can
// ever come.
//
// The graph has a node for each rank, which can go on if any of its threads can, and one for each
// thread, which needs all or any of some ranks. A wait for many ranks, such as a collective or a
// wildcard receive, goes through a node that all its waiters share, so the graph is as large as the
// state and no larger. Whatever the state does not prove is taken to be free to go on.
package waitfor

import (
	"time"

	"mpitrace/analyze/internal/model/andor"
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/trace"
)

// Process is a rank and the moment at which its state holds. Rank is nil if it is missing.
type Process struct {
	*trace.Rank
	Host *trace.Host
	Now  trace.Time
	Gone bool // it ended by itself, and was not ended with the job
}

// Input is what a Graph is built from.
type Input struct {
	Job       *ledger.Job
	Processes []Process // by rank
	Messages  *ledger.Messages
	Orders    ledger.Orders
	// Settle is how long a wait must have lasted to count. A shorter one may be about to end, or be
	// an artefact of snapshots that were taken a moment apart.
	Settle time.Duration
	// Quiet says that nothing moves, so that a thread that keeps polling is taken to wait.
	Quiet bool
	// Presume drops the doubts that Graph.Doubtful reports.
	Presume bool
}

// State is what a thread is doing.
type State uint8

// The states of a thread.
const (
	Outside State = iota // of MPI, or suspended
	Blocked              // it has Needs that other ranks have yet to meet
	Matched              // all of its partners have done their part
	Opaque               // in a call that waits for nothing that the state can name
)

// Wait is one thread.
type Wait struct {
	Rank   int32
	State  State
	Polls  bool
	Firm   bool             // it has waited long enough to count
	Thread *trace.Thread    // nil if it has never called MPI
	Task   *trace.Task      // nil if it was not inspected
	Call   *trace.Signature // that it is in or polls; nil outside MPI
	For    time.Duration
	Needs  []Need // those that are not met first

	node    andor.Node
	reasons uint16 // a bit for each of Needs
}

// Reason is why a thread needs other ranks.
type Reason uint8

// The reasons. All from UnderWay on are met, as far as the state shows.
const (
	Message      Reason = iota // Peer must send or receive
	AnyMessage                 // some member must send
	Lock                       // the holders of a lock on Peer must release it
	Epoch                      // Peer must post or complete
	Partition                  // Peer must mark a partition ready
	Arrival                    // members must begin a collective
	Disagreement               // members disagree on a collective, so it never ends
	Progress                   // partners have begun, and are outside MPI or suspended
	UnderWay                   // partners have done their part
	Unverified                 // the state of some partners is unknown
	Unnamed                    // the operation has no partner that the trace can name
)

// Need is one thing that a thread waits for.
type Need struct {
	Origin   *trace.Signature
	Transfer *ledger.Transfer // of a message
	Comm     *trace.Comm      // of a collective
	Unready  *trace.Request   // the send of a Partition
	Peer     int32
	Reason   Reason
	// Certain says that MPI's rules forbid the operation to end before the need is met. A standard
	// send may have been buffered, and a broadcast may end before all have arrived.
	Certain bool

	node andor.Node
}

// Met reports whether nothing in the program stands in the way of the need.
func (n *Need) Met() bool { return n.Reason >= Progress }

// Graph is the solved wait-for graph.
type Graph struct {
	Waits []Wait // by rank
	// Doubtful says that some thread was let go on only because a matched transfer may still be
	// under way, or because its process has threads that may yet call MPI.
	Doubtful bool

	in     Input
	graph  andor.Graph
	free   andor.Node
	never  andor.Node
	broad  map[andor.Node]Reason // the nodes of collectives and wildcards
	shared map[any]andor.Node
	chains map[trace.CommID]*chain
	locks  map[trace.CommID]locks
	// gatherings has the needs of the collectives that have no place in an order.
	gatherings map[any]Need
}

// Build returns the graph of a job.
func Build(in Input) *Graph {
	g := &Graph{
		in: in, broad: map[andor.Node]Reason{}, shared: map[any]andor.Node{},
		chains: map[trace.CommID]*chain{}, gatherings: map[any]Need{},
	}
	g.Waits = make([]Wait, 0, len(in.Processes))
	for rank := range int32(len(in.Processes)) {
		g.graph.Any() // the node of a rank has its number
		g.addThreads(rank)
	}
	for i := range g.Waits {
		g.Waits[i].node = g.graph.All()
	}
	g.free, g.never = g.graph.All(), g.graph.Any()
	for rank := range int32(len(in.Processes)) {
		if in.Job.Rank(rank) == nil && !g.Finished(rank) {
			g.graph.Link(rank, g.free)
		}
	}
	var requests requestIndex
	for i := range g.Waits {
		w := &g.Waits[i]
		if !g.Finished(w.Rank) {
			g.graph.Link(w.Rank, w.node)
		}
		if w.State != Outside && in.Job.Rank(w.Rank) != nil {
			g.addNeeds(w, &requests)
			g.link(w)
		}
	}
	g.graph.Solve()
	return g
}

// rankNode returns the node of a peer, which is free if the peer is no rank of the job.
func (g *Graph) rankNode(peer int32) andor.Node {
	if peer < 0 || int(peer) >= len(g.in.Processes) {
		return g.free
	}
	return peer
}

// share returns the node for a key, and builds it on first use.
func (g *Graph) share(key any, build func() andor.Node) andor.Node {
	node, ok := g.shared[key]
	if !ok {
		node = build()
		g.shared[key] = node
	}
	return node
}

// anyOf returns a node that needs one of some ranks, or never if there are none.
func (g *Graph) anyOf(ranks []int32) andor.Node {
	if len(ranks) == 0 {
		return g.never
	}
	node := g.graph.Any()
	for _, rank := range ranks {
		g.graph.Link(node, g.rankNode(rank))
	}
	return node
}
