package ring

import (
	"sync/atomic"

	"mpitrace/shim/calls"
	"mpitrace/shim/shm"
	"mpitrace/trace"
)

// handleKinds is in the order of layout.h.
var handleKinds = []trace.HandleKind{
	trace.CommHandle, trace.WindowHandle, trace.FileHandle, trace.PersistentHandle, trace.GroupHandle, trace.TypeHandle, trace.OpHandle,
}

// handles returns what the rank holds, or nothing if a call that frees may have gone unseen.
func (r *Reader) handles() (held []trace.Handles) {
	if r.err != nil || atomic.LoadUint32(&r.header.Inexact) != 0 {
		return nil
	}
	origins := r.header.Origins
	now := r.callsOfProgress()
	height := func(count uint32, at uint64) trace.Height {
		return trace.Height{Count: count, CallsAgo: now - min(at, now)}
	}
	for _, o := range origins {
		if o.Live == 0 || int(o.Kind) >= len(handleKinds) {
			continue
		}
		held = append(held, trace.Handles{
			Kind: handleKinds[o.Kind], Func: calls.Func(o.Function), Site: r.sites.id(o.Site), Since: r.clock.at(o.Since), Live: o.Live, Rises: o.Rises,
			First: height(1, o.First), Midway: height(midway(o), o.Doubled[0]), Peak: height(o.Peak, o.Last),
		})
	}
	return held
}

// midway returns the last power of two but one that a count has reached.
func midway(o shm.Origin) uint32 {
	count := uint32(1)
	for count <= o.Peak/4 {
		count *= 2
	}
	return count
}

// callsOfProgress is the rank's progress, as struct mt_origin defines it.
func (r *Reader) callsOfProgress() (count uint64) {
	for _, f := range calls.All() {
		if class := f.Info().Class; class == calls.WaitAll || class == calls.WaitAny || class == calls.Probe {
			continue
		}
		for _, t := range r.threads {
			count += atomic.LoadUint64(&t.shared.Sums[f].Calls)
		}
	}
	return count - min(count, atomic.LoadUint64(&r.header.Making_calls))
}

// heldHandles counts the live handles, and the most requests that were open at once.
func (r *Reader) heldHandles() int {
	count := len(r.usedRequests())
	for i := range r.header.Origins {
		count += int(atomic.LoadUint32(&r.header.Origins[i].Live))
	}
	return count
}
