// Package ledger lays the ranks' ledgers, pending requests and open calls side by side, and tells
// by MPI's rules which messages and collectives have partners. It needs no history.
package ledger

import (
	"slices"

	"mpitrace/trace"
)

// Job is the state of a job, as far as it proves anything.
type Job struct {
	// Ranks is indexed by rank, with nil where a rank's state is missing or old, or lacks sends or
	// collectives.
	Ranks []*trace.Rank
	// Comm returns nil for an unknown communicator.
	Comm func(trace.CommID) *trace.Comm
}

// Rank returns nil for a rank whose state is unknown, and for a peer that is no rank.
func (j *Job) Rank(rank int32) *trace.Rank {
	if rank < 0 || int(rank) >= len(j.Ranks) {
		return nil
	}
	return j.Ranks[rank]
}

// Use returns what a rank has done on a communicator, or nil.
func (j *Job) Use(rank int32, id trace.CommID) *trace.CommUse {
	if r := j.Rank(rank); r != nil {
		for i := range r.Ledger.Comms {
			if r.Ledger.Comms[i].ID == id {
				return &r.Ledger.Comms[i]
			}
		}
	}
	return nil
}

// fewestFreed is a number of freed communicators below which a ledger has dropped none.
const fewestFreed = 32

// knows reports whether the state tells what a rank did on a communicator, even if that is nothing.
func (j *Job) knows(rank int32, id trace.CommID) bool {
	r := j.Rank(rank)
	if r == nil || id == 0 {
		return false
	}
	if id == trace.World || len(r.Ledger.Comms) < fewestFreed || j.Use(rank, id) != nil {
		return true
	}
	freed := 0
	for i := range r.Ledger.Comms {
		if r.Ledger.Comms[i].Freed {
			freed++
		}
	}
	return freed < fewestFreed
}

// Everyone returns the members of a communicator, of both groups if it has two.
func Everyone(comm *trace.Comm) trace.Members {
	if len(comm.Remote) == 0 {
		return comm.Members
	}
	return slices.Concat(comm.Members, comm.Remote)
}
