package trace

import "slices"

// The bounds of what a rank keeps of its windows.
const (
	MostWindows  = 256
	MostReaches  = 2048 // of all its windows
	MostAccesses = 2048 // likewise
	MostRegions  = 64   // of one window
	MostPosts    = 128  // likewise
	MostRuns     = 16   // of one access
)

// WindowUse is the memory that a rank gave to a window, and where it reached in that of others.
type WindowUse struct {
	Made *Signature `json:"made"` // its Comm is the window
	Size int64      `json:"size,omitempty"`
	Unit int64      `json:"unit"` // the bytes of a displacement of one
	// Attached has all memory that was ever attached to a dynamic window, unless MoreAttached.
	Attached     []Region `json:"attached,omitempty"`
	MoreAttached bool     `json:"more_attached,omitempty"`
	Reaches      []Reach  `json:"reaches,omitempty"`
	// Accesses and Posts are kept under --check. Posts has the groups of the first calls of MPI_Win_post.
	Accesses []Access  `json:"accesses,omitempty"`
	Posts    []Members `json:"posts,omitempty"`
}

// Region is a run of bytes.
type Region struct {
	Start int64 `json:"start,omitempty"`
	Size  int64 `json:"size"`
}

// Reach has the extreme displacements of one-sided calls that are otherwise alike. Their data begin
// First bytes after the displacement, and end before End.
type Reach struct {
	Call  *Signature `json:"call"`
	Least int64      `json:"least,omitempty"`
	Most  int64      `json:"most,omitempty"`
	First int64      `json:"first,omitempty"`
	End   int64      `json:"end"`
}

// AccessMode is what began the epoch of an access.
type AccessMode string

// The modes of access.
const (
	UnderFence     AccessMode = "fence"
	UnderStart     AccessMode = "start"
	UnderShared    AccessMode = "shared"
	UnderLockAll   AccessMode = "lock-all"
	UnderExclusive AccessMode = "exclusive"
)

// Access is Repeats one-sided calls of one site, at displacements that are Stride apart.
type Access struct {
	Call    *Signature `json:"call"`
	Disp    int64      `json:"disp,omitempty"`
	Stride  int64      `json:"stride,omitempty"`
	Repeats int64      `json:"repeats"`
	Runs    []Region   `json:"runs"` // the first that a call touches, from its displacement
	// BasicType tells predefined datatypes apart, and Element is the size of one. Either may be zero for unknown.
	BasicType uint32 `json:"basic_type,omitempty"`
	Element   int64  `json:"element,omitempty"`

	Mode AccessMode `json:"mode"`
	// Epoch counts the origin's fences, or its starts toward the target.
	Epoch uint64 `json:"epoch,omitempty"`
	// Issued and Completed count the origin's earlier calls that complete accesses to the window.
	Issued    uint64 `json:"issued,omitempty"`
	Completed uint64 `json:"completed,omitempty"`
	// Knows is the last that the origin can have heard of other ranks as it made the calls, or zero.
	// Outlasts is the last collective that it left before it completed them.
	Knows    Passage `json:"knows,omitzero"`
	Outlasts Passage `json:"outlasts,omitzero"`
}

// Passage is the return from a blocking collective.
type Passage struct {
	Comm        CommID `json:"comm"`
	Collectives uint64 `json:"collectives"` // so far, with this one
}

func (v validator) windows(r *Rank) {
	stray := func(call *Signature) bool {
		v.signature(call)
		return call == nil || !v.isRank(call.Peer)
	}
	r.Windows = slices.DeleteFunc(truncated(r.Windows, MostWindows), func(w WindowUse) bool { return w.Made == nil })
	for i := range r.Windows {
		w := &r.Windows[i]
		v.signature(w.Made)
		w.Attached, w.Posts = truncated(w.Attached, MostRegions), truncated(w.Posts, MostPosts)
		w.Reaches = slices.DeleteFunc(truncated(w.Reaches, MostReaches), func(reach Reach) bool { return stray(reach.Call) })
		w.Accesses = slices.DeleteFunc(truncated(w.Accesses, MostAccesses), func(a Access) bool { return stray(a.Call) || len(a.Runs) > MostRuns })
	}
}
