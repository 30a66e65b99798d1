package trace

import "mpitrace/shim/calls"

// Time is nanoseconds on the clock of the host that recorded it. It never steps, and all ranks of
// a host share it. Times of different hosts compare only through their Clock samples.
type Time int64

// Values of a peer that are not ranks. Every other peer in a trace is a rank of MPI_COMM_WORLD.
const (
	NoPeer      = -1 // the call has no peer or root
	AnySource   = -2
	ProcNull    = -3
	IsRoot      = -4 // MPI_ROOT on an intercommunicator
	OutsideJob  = -5 // a process of another job, reached by spawn or connect
	InvalidPeer = -6 // not in the communicator, or the communicator is unknown
)

// AnyTag is MPI_ANY_TAG.
const AnyTag = -1

// UnknownSize is the size of data whose datatype was null, freed or never seen.
const UnknownSize = -1

// Signature is what a call was asked to do, and from where.
type Signature struct {
	Func calls.Func `json:"func"`
	Site SiteID     `json:"site,omitempty"`
	Comm CommID     `json:"comm,omitempty"`

	Peer    int32 `json:"peer"`               // destination, source, root or target
	PeerArg int32 `json:"peer_arg,omitempty"` // Peer as the program gave it, a rank of Comm
	Tag     int32 `json:"tag,omitempty"`      // for MPI_Abort, the error code
	Count   int64 `json:"count,omitempty"`

	// Bytes is count times type size, summed over per-peer counts. A call with two halves has its
	// sending half here where that is significant, and else its receiving half.
	Bytes int64 `json:"bytes,omitempty"`
	// RecvBytes is the receiving half of a call with two halves, where that is significant.
	RecvBytes int64 `json:"recv_bytes,omitempty"`
	RecvPeer  int32 `json:"recv_peer,omitempty"` // of the Sendrecv class only
	RecvTag   int32 `json:"recv_tag,omitempty"`

	// Op is a reduction ("MPI_SUM", or "user") or a lock type ("exclusive", "shared").
	Op string `json:"op,omitempty"`
	// Type is the most fragmented derived datatype of the call, or nil.
	Type *Datatype `json:"type,omitempty"`
	// SendSizes and RecvSizes are the bytes per peer of a v or w collective, in the order of the
	// communicator's ranks or of the neighbours. They are absent above 4096 peers.
	SendSizes []int64 `json:"send_sizes,omitempty"`
	RecvSizes []int64 `json:"recv_sizes,omitempty"`
	Patterns
	// Group is the group of a GroupCollective, WinPost or WinStart.
	Group Members `json:"group,omitempty"`
}

// Datatype is the shape of a derived datatype.
type Datatype struct {
	Constructor string `json:"constructor"` // outermost first, such as "contiguous(resized(vector))"
	Size        int64  `json:"size"`
	Extent      int64  `json:"extent"`
	Blocks      int64  `json:"blocks"` // runs of adjacent bytes in one element; zero if unknown
}

// OpKind says how an operation is matched with those of other ranks.
type OpKind uint8

// The kinds of operations.
const (
	OpOther      OpKind = iota // has a request, and no partner that the trace can name
	OpSend                     // matched in order, by communicator, peer and tag
	OpRecv                     // likewise, in the order of beginning
	OpCollective               // matched by its place among the communicator's collectives
)

// Op is an operation that a call began, ended or both. A blocking send, receive or collective has
// one that does both, MPI_Sendrecv has two, MPI_Irecv begins one and MPI_Waitall ends several.
// A call that failed, and a transfer with MPI_PROC_NULL, have none.
//
// Creating a persistent collective is a blocking collective of the parent communicator. Each start
// of it is a collective on a Comm of its own, whose Kind is PersistentCollective.
type Op struct {
	Kind   OpKind `json:"kind"`
	Begins bool   `json:"begins,omitempty"`
	Ends   bool   `json:"ends,omitempty"`
	// Request links an end to its beginning within a rank; the two operations of MPI_Isendrecv
	// share one. Numbers are reused, and zero means a blocking call.
	Request uint32 `json:"request,omitempty"`
	// Origin is the call that described the operation, such as the MPI_Irecv or MPI_Send_init.
	Origin *Signature `json:"origin"`

	// Peer, Tag and Bytes are the true ones once a receive Ends, and else as the program gave them.
	// But a collective has the bytes that it moves, and so has a read or write of a file that was short.
	Peer  int32 `json:"peer"`
	Tag   int32 `json:"tag,omitempty"`
	Bytes int64 `json:"bytes,omitempty"`

	Cancelled bool `json:"cancelled,omitempty"` // ended without a match
	Freed     bool `json:"freed,omitempty"`     // ended by MPI_Request_free, so its fate is unseen
}

// Call is all of an event but its times. Programs repeat themselves, so many events share one.
type Call struct {
	*Signature `json:"signature"`
	Thread     uint16 `json:"thread,omitempty"` // in order of first MPI call; an exited thread's number is reused
	Result     int32  `json:"result,omitempty"` // the library's error code
	Ops        []Op   `json:"ops,omitempty"`
	// Folded marks a run of polls that found nothing. The program may compute between polls, so
	// the span of such an event is not time in MPI.
	Folded bool `json:"folded,omitempty"`

	slot int32 // its place in the dictionary of the chunk being written or read
}

// Index returns the call's place in the Calls of the Batch that it was read from.
func (c *Call) Index() int { return int(c.slot) }

// Event is one call that returned, or one run of failed polls. A poll that succeeds after failed
// ones is not timed, and has Enter equal to Exit.
type Event struct {
	Call        *Call
	Enter, Exit Time
	Count       uint64 // 1, or the number of folded polls
}
