package trace

import (
	"slices"

	"mpitrace/shim/calls"
)

// HandleKind says what a handle stands for.
type HandleKind string

// The kinds of handles.
const (
	CommHandle       HandleKind = "communicator"
	WindowHandle     HandleKind = "window"
	FileHandle       HandleKind = "file"
	PersistentHandle HandleKind = "persistent request"
	GroupHandle      HandleKind = "group"
	TypeHandle       HandleKind = "datatype"
	OpHandle         HandleKind = "operation"
)

// Handles counts those that one site has made and the rank has not freed.
type Handles struct {
	Kind  HandleKind `json:"kind"`
	Func  calls.Func `json:"func"`
	Site  SiteID     `json:"site,omitempty"`
	Since Time       `json:"since"` // when the first was made
	Live  uint32     `json:"live"`
	// First, Midway and Peak are heights that Live has reached. Midway is a quarter to a half of Peak.
	First  Height `json:"first"`
	Midway Height `json:"midway"`
	Peak   Height `json:"peak"`
	// Rises counts the new heights that other calls came before.
	Rises uint32 `json:"rises,omitempty"`
}

// Height says when a count of handles was first reached.
type Height struct {
	Count uint32 `json:"count"`
	// CallsAgo leaves out waits, tests, probes and the calls that make handles.
	CallsAgo uint64 `json:"calls_ago,omitempty"`
}

const maxHandleSites = 1024

func validHandles(r *Rank) {
	r.Handles = slices.DeleteFunc(truncated(r.Handles, maxHandleSites), func(h Handles) bool { return h.Live == 0 })
	for i := range r.Handles {
		h := &r.Handles[i]
		h.Func = calls.Lookup(h.Func.String())
		validTime(&h.Since)
	}
}
