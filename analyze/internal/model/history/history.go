// Package history reads the events of all ranks in one pass, and in bounded memory. It matches
// messages and collectives, splits time into waiting and transfer, and charges each wait to its cause.
//
//  1. Each rank has a head: its next call. What the head begins is published as soon as it is read.
//  2. The head that returned first is resolved, and the rank's next call takes its place.
//  3. So when a call is resolved, all that began before it returned has been published, and all that
//     returned before it has been resolved. It finds its partners, and what they had waited for.
package history

import (
	"time"

	"mpitrace/analyze/internal/model/clock"
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/internal/model/unbuffered"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// Result is what a pass learned. Times are nanoseconds, and moments are on the axis of Clocks.
type Result struct {
	Clocks *clock.Set
	Ranks  []RankTime // those that the trace has, in order
	Cells  []*Cell
	Codes  []Code
	Links  map[HostPair]*Link
	Path   []Leg

	Transfers Transfers
	Searches  map[*Cell]*Search

	// Gaps has, in order, the stretches in which some rank's calls are missing, or some rank was
	// suspended. No figure covers them.
	Gaps []Span
	// Cut says that calls are missing, and Suspended is the length of the suspensions.
	Cut       bool
	Suspended int64
	// SuspendedIn is the time of calls that lies within suspensions.
	SuspendedIn map[RankCall]time.Duration

	Waiting  [waitKinds]int64
	Unblamed int64
	// doubtful is the part of Unblamed that better clocks might have charged.
	doubtful int64

	// Mismatches has the first collective of each communicator on which members disagree.
	Mismatches map[trace.CommID]*ledger.Mismatch
	// Clashes has the transfers whose ends differ in type.
	Clashes ledger.Clashes
	// Cycles has deadlocks that only the buffering of sends averted.
	Cycles [][]unbuffered.Link
	// Races has the first few lines of each rank at which a wildcard could have met another sender.
	Races []Race
	// Faults has what kept the history of some ranks from being read.
	Faults []error
}

// WaitKind says what a call waited for.
type WaitKind uint8

// The kinds of waiting.
const (
	LateSender WaitKind = iota
	LateReceiver
	AtCollective
	waitKinds
)

// RankTime is the time of one rank, from the end of MPI_Init on. All but Helping is of its main thread.
type RankTime struct {
	Rank     int32
	StartUp  int64 // in MPI_Init
	Covered  int64 // by the history
	InMPI    int64
	Waiting  int64
	Critical int64
	Polling  int64 // the span of its runs of failed polls
	Helping  int64 // in the calls of its other threads
	// Spun is the part of Polling that did little else, until a partner arrived. That it was waiting
	// is an inference.
	Spun    int64
	Backlog Backlog
	// Unsafe is its first send that only buffering let through, or nil.
	Unsafe *trace.Signature
	// Caused is the waiting of others, by index into Codes.
	Caused []int64
	// Idled is the part of Caused that was spent in wildcard receives, or in messages of a later
	// thread, where waiting may be the design.
	Idled []int64
	// Inferred is like Caused, for what others have Spun, or spent in messages of a later thread.
	Inferred []int64
	// Serial is the part of Caused, beside Idled, in which ranks waited for a message with no work of
	// their own, as in a pipeline. An even load would not end that.
	Serial []int64
	// LongestWait is the longest of its own waits.
	LongestWait int64
}

// Code is what a rank does before a call, or with Inside, in it.
type Code struct {
	Func   calls.Func
	Site   trace.SiteID
	Inside bool
}

// RankCall is a rank's calls of one function from one site.
type RankCall struct {
	Rank int32
	Func calls.Func
	Site trace.SiteID
}

// HostPair is two indices into the job's Hosts.
type HostPair struct{ From, To int32 }

// Link sums large messages between two hosts.
type Link struct {
	Messages, Bytes uint64
	Busy            int64
	until           int64
}

// Leg is a stretch of the critical path.
type Leg struct {
	Rank     int32
	From, To int64
}

// Step is one call that returned, or one run of failed polls.
type Step struct {
	Rank  int32
	Index uint64 // among the events that the trace holds of the rank, from zero
	Event trace.Event
	// Enter and Exit are on the aligned clocks, from the start of the job.
	Enter, Exit time.Duration
	// AfterGap says that calls of the rank are missing just before this one.
	AfterGap bool
	// Suspensions has the parts of the call in which some rank was suspended, on the axis of Enter.
	Suspensions []Span
	// Waiting is how long the call was open, after any suspension, before its last partner had arrived.
	Waiting time.Duration
	// Charges says who caused Waiting. It adds up to less where some of it is blamed on no one.
	Charges []Charge
	// Received has the messages whose receives the call ended, if the trace holds their sends.
	Received []Message
}

// Charge is a share of a wait, and its cause: what Rank did before calling Func at Site, or with
// Inside, that call itself.
type Charge struct {
	Rank   int32
	Func   calls.Func
	Site   trace.SiteID
	Inside bool
	Time   time.Duration
}

// Message names the call that began the send of a message.
type Message struct {
	From   int32
	Index  uint64
	Thread uint16
	Sent   time.Duration // the Enter of that call
	Bytes  int64
	// Send is the call that described the send, and Receive is among the Ops of the Step.
	Send    *trace.Signature
	Receive *trace.Op
}
