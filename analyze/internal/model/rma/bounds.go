// Package rma lays the one-sided accesses of all ranks over their targets' windows.
package rma

import (
	"math/big"
	"slices"

	"mpitrace/trace"
)

// Job has the windows of all ranks.
type Job struct {
	ranks   []*trace.Rank
	windows map[exposed]window
}

type exposed struct {
	window trace.CommID
	target int32
}

type window struct {
	*trace.WindowUse
	owner *trace.Rank
}

// New indexes the windows of some ranks.
func New(ranks []*trace.Rank) *Job {
	j := &Job{ranks: ranks, windows: map[exposed]window{}}
	for _, r := range ranks {
		for i := range r.Windows {
			j.windows[exposed{r.Windows[i].Made.Comm, r.Rank}] = window{&r.Windows[i], r}
		}
	}
	return j
}

func (j *Job) targetOf(call *trace.Signature) (window, bool) {
	w, known := j.windows[exposed{call.Comm, call.Peer}]
	return w, known && w.Unit > 0
}

// Dynamic reports whether a window has its memory from MPI_Win_attach.
func Dynamic(w *trace.WindowUse) bool { return w.Made.Func.String() == "MPI_Win_create_dynamic" }

// Overrun is an access to memory that is not in its target's window.
type Overrun struct {
	Origin int32
	trace.Reach
	Window      *trace.WindowUse // of the target
	Disp        int64
	First, Last *big.Int // its bytes in the window; a wild displacement times the unit has over 64 bits
}

// Overruns has at most one for each Reach.
func (j *Job) Overruns() (overruns []Overrun) {
	for _, r := range j.ranks {
		for _, use := range r.Windows {
			for _, reach := range use.Reaches {
				if o, found := j.overrunOf(reach); found {
					o.Origin = r.Rank
					overruns = append(overruns, o)
				}
			}
		}
	}
	return overruns
}

func (j *Job) overrunOf(reach trace.Reach) (Overrun, bool) {
	w, known := j.targetOf(reach.Call)
	if !known || w.Size < 0 {
		return Overrun{}, false
	}
	regions := []trace.Region{{Size: w.Size}}
	if Dynamic(w.WindowUse) {
		// Of a rank that still runs, the state may be from before it attached the memory.
		if w.MoreAttached || w.owner.Ledger.Inexact || w.owner.End == nil && !w.owner.Finalized {
			return Overrun{}, false
		}
		regions = w.Attached
	}
	for _, disp := range []int64{reach.Most, reach.Least} {
		at := new(big.Int).Mul(big.NewInt(disp), big.NewInt(w.Unit))
		first, last := new(big.Int).Add(at, big.NewInt(reach.First)), new(big.Int).Add(at, big.NewInt(reach.End-1))
		if !holds(regions, first) || !holds(regions, last) {
			return Overrun{Reach: reach, Window: w.WindowUse, Disp: disp, First: first, Last: last}, true
		}
	}
	return Overrun{}, false
}

func holds(regions []trace.Region, offset *big.Int) bool {
	return offset.IsInt64() && slices.ContainsFunc(regions, func(r trace.Region) bool { return uint64(offset.Int64()-r.Start) < uint64(r.Size) })
}
