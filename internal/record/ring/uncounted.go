package ring

import (
	"cmp"
	"slices"
	"sync/atomic"

	"mpitrace/shim/shm"
	"mpitrace/trace"
)

// abandon counts sends that were cancelled and then freed.
func (r *Reader) abandon(send *signature, count uint64) {
	if r.abandoned == nil {
		r.abandoned = map[trace.Abandoned]uint64{}
	}
	r.abandoned[trace.Abandoned{Comm: send.Comm, Peer: send.Peer, TagGroup: trace.TagGroup(send.Tag)}] += count
}

// markUncounted says how far the rank's ledger and requests can be trusted.
func (r *Reader) markUncounted(ledger *trace.Ledger) {
	u := &ledger.Uncounted
	marks := atomic.LoadUint32(&r.header.Uncounted)
	callsUnseen := r.err != nil || atomic.LoadUint32(&r.header.Inexact) != 0
	countsLost := callsUnseen || ledger.Inexact || r.inexact || marks&shm.UncountedOperations != 0
	u.Requests = atomic.LoadUint64(&r.header.Unfollowed)
	if ledger.Inexact = countsLost || marks != 0 || u.Requests > 0; ledger.Inexact {
		u.RequestsOpen, u.SendsExact, u.ReceivesExact = !callsUnseen, !countsLost, !countsLost && marks == 0
	}
	for sends, count := range r.abandoned {
		if !r.recorder.Refers(sends.Comm) {
			delete(r.abandoned, sends)
			continue
		}
		sends.Messages = count
		u.Abandoned = append(u.Abandoned, sends)
	}
	slices.SortFunc(u.Abandoned, func(a, b trace.Abandoned) int {
		return cmp.Or(cmp.Compare(a.Comm, b.Comm), cmp.Compare(a.Peer, b.Peer), cmp.Compare(a.TagGroup, b.TagGroup))
	})
}
