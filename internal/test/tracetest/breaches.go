package tracetest

import (
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// Side returns a call on MPI_COMM_WORLD, as a Breach names it.
func (j *Job) Side(name, place string) *trace.Signature {
	return &trace.Signature{Func: calls.Lookup(name), Site: j.Site(place), Comm: trace.World, Peer: trace.NoPeer}
}

// Breaks has the rank report a broken rule.
func (r *Rank) Breaks(b trace.Breach) {
	b.Count = max(b.Count, 1)
	r.breaches = append(r.breaches, b)
}
