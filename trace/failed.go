package trace

import (
	"slices"

	"mpitrace/shim/calls"
)

// FailedCollective counts calls from one site that returned an error. Each may have taken its place
// in the order of its communicator, as a write to a full disk does, or not. CommUse counts none.
type FailedCollective struct {
	Last *Signature `json:"last"`
	// After is CommUse.Collectives at the time. Failures older than CommUse.Recent are summed, under
	// the After of the first.
	After uint64 `json:"after"`
	Count uint64 `json:"count"`
}

// MayHaveTakenPlace reports whether the call is a collective that failed, and that other members may
// have met all the same. No library gets that far with a root, a count or a datatype that is invalid.
func (c *Call) MayHaveTakenPlace() bool {
	return c.Result != 0 && c.Signature != nil && c.Comm != 0 && c.Func.Info().Class == calls.Collective &&
		c.Peer != InvalidPeer && c.Count >= 0 && c.Bytes >= 0
}

// SameLine reports whether two calls are of one function from one site.
func (s *Signature) SameLine(other *Signature) bool {
	return s.Func == other.Func && s.Site == other.Site
}

// fail enters failed collectives that come after those begun so far on their communicator.
func (b *book) fail(s *Signature, count uint64) {
	now := b.comm(s.Comm).collectives
	var kept []FailedCollective
	for _, f := range append(b.failed[s.Comm], FailedCollective{s, now, count}) {
		old := f.After+maxRecent < now
		i := slices.IndexFunc(kept, func(k FailedCollective) bool { return k.Last.SameLine(f.Last) && (old || k.After == f.After) })
		if i < 0 {
			kept = append(kept, f)
		} else {
			kept[i].Last, kept[i].Count = f.Last, kept[i].Count+f.Count
		}
	}
	b.failed[s.Comm] = kept
}

// FailedCollectives returns those of the communicators in the Ledger, as of the last Flush.
func (r *Recorder) FailedCollectives() (failed []FailedCollective) {
	for _, id := range sortedKeys(r.book.failed) {
		failed = append(failed, r.book.failed[id]...)
	}
	return failed
}

func (v validator) failedCollectives(r *Rank) {
	r.FailedCollectives = slices.DeleteFunc(r.FailedCollectives, func(f FailedCollective) bool {
		v.signature(f.Last)
		return f.Last == nil || max(f.After, f.Count) > maxFolded
	})
}
