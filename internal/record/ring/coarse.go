package ring

import (
	"sync/atomic"
	"time"

	"mpitrace/shim/calls"
	"mpitrace/shim/shm"
	"mpitrace/trace"
)

// coarseSum is how much of one of the rank's coarse sums has been recorded.
type coarseSum struct {
	count, bytes, extent uint64
	received             int64
	collective           *trace.Call // kept, so that a run of like collectives is seen to be one
}

// countCoarse adds the growth of the sums that the rank keeps once its table of skipped signatures
// is full, and reports whether they show progress.
func (r *Reader) countCoarse() (progressed bool) {
	for i := range min(int(atomic.LoadUint32(&r.header.Coarse)), shm.MaxCoarse) {
		if i == len(r.skips.coarse) {
			r.skips.coarse = append(r.skips.coarse, coarseSum{})
		}
		seen, count := &r.skips.coarse[i], atomic.LoadUint64(&r.coarse[i].Count)
		sum := r.coarse[i]
		// The rank writes the count last, so other fields may already hold a call that it lacks.
		if count < seen.count || count == seen.count && (sum.Kind != shm.CoarseSent || sum.Extent == seen.extent) {
			continue
		}
		sum.Count, sum.Bytes = count-seen.count, sum.Bytes-seen.bytes
		switch sum.Kind {
		case shm.CoarseCalls, shm.CoarsePolls, shm.CoarseFailed, shm.CoarseBytes:
			sum.Last_bytes, seen.received = sum.Last_bytes-seen.received, sum.Last_bytes
			progressed = r.skipCalls(&sum, r.clock.duration(sum.Extent-seen.extent)) || progressed
		case shm.CoarseCollective:
			r.skipCollectives(&sum, seen)
		default:
			r.skipMessages(&sum)
			progressed = true
		}
		seen.count, seen.bytes, seen.extent = count, seen.bytes+sum.Bytes, sum.Extent
		r.events++
	}
	return progressed
}

func signatureOf(sum *shm.Coarse, bytes int64) *shm.Signature {
	return &shm.Signature{Site: sum.Site, Comm: sum.Comm, Function: sum.Function, Peer: sum.Peer, Op: uint16(sum.Op), Bytes: bytes}
}

func (r *Reader) skipCalls(sum *shm.Coarse, spent time.Duration) (progressed bool) {
	raw := signatureOf(sum, int64(sum.Bytes))
	raw.Recv_bytes = sum.Last_bytes
	s, bytes := r.convert(raw), sum.Bytes
	if s.Func.Info().Class == calls.Collective && sum.Kind != shm.CoarseFailed {
		bytes = uint64(max(s.ops(anyRequest)[0].Bytes, 0))
	}
	s.Bytes, s.RecvBytes = trace.UnknownSize, trace.UnknownSize
	call, count := &trace.Call{Signature: &s.Signature, Folded: sum.Kind == shm.CoarsePolls, Result: sum.Tag}, sum.Count
	if sum.Kind == shm.CoarseBytes {
		count = 0
	}
	r.checkSkipped(call)
	r.recorder.SkipSum(call, count, bytes, spent, r.progress)
	return progresses(call)
}

func (r *Reader) skipCollectives(sum *shm.Coarse, seen *coarseSum) {
	if seen.collective == nil {
		raw := signatureOf(sum, trace.UnknownSize)
		raw.Recv_bytes = trace.UnknownSize
		seen.collective = &trace.Call{Ops: r.convert(raw).begin(anyRequest)}
		r.checkOps(seen.collective.Ops)
	}
	r.recorder.Skip(seen.collective, sum.Count, 0, r.progress)
}

func (r *Reader) skipMessages(sum *shm.Coarse) {
	raw, kind := signatureOf(sum, sum.Last_bytes), trace.OpSend
	raw.Tag, raw.Recv_peer, raw.Recv_bytes = sum.Tag, trace.NoPeer, trace.UnknownSize
	if sum.Kind == shm.CoarseReceived {
		kind = trace.OpRecv
		if sum.Marks&shm.FromAnySource != 0 {
			raw.Peer = trace.AnySource
		}
		if calls.Func(sum.Function).Info().Class == calls.Sendrecv {
			raw.Recv_peer, raw.Recv_tag, raw.Recv_bytes = raw.Peer, raw.Tag, raw.Bytes
			raw.Peer, raw.Tag, raw.Bytes = trace.NoPeer, 0, trace.UnknownSize
		}
	}
	s := r.convert(raw)
	if sum.Kind == shm.CoarseAbandoned {
		r.abandon(s, sum.Count)
		return
	}
	last := trace.Op{Kind: kind, Origin: &s.Signature, Peer: s.comm.worldRank(sum.Peer), Tag: sum.Tag, Cancelled: sum.Kind == shm.CoarseCancelled}
	r.checkOps([]trace.Op{last})
	r.recorder.SkipMessages(&trace.SkippedMessages{
		Last: last, MixedTags: sum.Marks&shm.MixedTags != 0, Messages: sum.Count, Bytes: sum.Bytes, Largest: int64(sum.Extent),
	}, r.progress)
}
