package trace

import (
	"cmp"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"time"

	"mpitrace/shim/calls"
)

// validator brings what was read within the bounds that Trace promises. A sound trace passes
// unchanged; in any other, a value out of range becomes the nearest valid one, or "unknown".
type validator struct{ size int32 }

const (
	maxBytes = 1 << 56
	maxPeers = 4096 // in SendSizes and RecvSizes
	maxStack = 1024
	// maxOutside bounds the members of a group that belong to other jobs.
	maxOutside = 1 << 20
)

func clamp[T cmp.Ordered](v *T, low, high T) { *v = min(max(*v, low), high) }

func validTime[T Time | time.Duration](times ...*T) {
	for _, t := range times {
		clamp(t, 0, maxTime)
	}
}

func validWall(nanos int64) int64 { return min(max(nanos, 0), math.MaxInt64/2) }

func validSize(size *int64) {
	if *size < 0 || *size > maxBytes {
		*size = UnknownSize
	}
}

func truncated[T any](list []T, limit int) []T { return list[:min(len(list), limit)] }

func (v validator) isRank(rank int32) bool { return rank >= 0 && rank < v.size }

func (v validator) peer(peer *int32) {
	if *peer < InvalidPeer || *peer >= v.size {
		*peer = InvalidPeer
	}
}

// group reports whether the members could be those of a group of this job.
func (v validator) group(m Members) bool {
	var inside, outside int64
	for _, s := range m {
		last := int64(s.First) + int64(s.Step)*int64(s.Count-1)
		low, high := min(int64(s.First), last), max(int64(s.First), last)
		switch {
		case s.Count <= 0 || high >= int64(v.size):
			return false
		case low >= 0 && (s.Step != 0 || s.Count == 1):
			inside += int64(s.Count)
		case (low == OutsideJob || low == InvalidPeer) && (high == low || low+max(int64(s.Step), -int64(s.Step)) >= 0):
			outside += int64(s.Count)
		default:
			return false
		}
	}
	return inside <= int64(v.size) && outside <= maxOutside
}

func (v validator) signature(s *Signature) {
	if s == nil {
		return
	}
	s.Func = calls.Lookup(s.Func.String())
	v.peer(&s.Peer)
	v.peer(&s.RecvPeer)
	validSize(&s.Bytes)
	validSize(&s.RecvBytes)
	s.SendSizes, s.RecvSizes = truncated(s.SendSizes, maxPeers), truncated(s.RecvSizes, maxPeers)
	for _, sizes := range [][]int64{s.SendSizes, s.RecvSizes} {
		for i := range sizes {
			validSize(&sizes[i])
		}
	}
	if s.Type != nil {
		validSize(&s.Type.Size)
		clamp(&s.Type.Blocks, 0, maxBytes)
	}
	if !v.group(s.Group) {
		s.Group = nil
	}
}

func (v validator) calls(list []*Call, signatures []*Signature) {
	for _, s := range signatures {
		v.signature(s)
	}
	for _, call := range list {
		for i := range call.Ops {
			v.peer(&call.Ops[i].Peer)
		}
	}
}

func (p *Pulse) validate() {
	validTime(&p.At, &p.Snapshot)
	validTime(&p.Interval, &p.Quiet, &p.LongestWait)
	for _, n := range []*int{&p.JobSize, &p.Ranks, &p.Alive} {
		clamp(n, 0, maxRanks)
	}
}

func (v validator) host(h *Host) {
	validLaunch(h)
	v.preflight(h)
	h.valid = v
	clamp(&h.JobSize, 0, maxRanks)
	clamp(&h.Machine.CPUs, 0, 1<<16)
	validTime(&h.StallAfter)
	h.Suspensions = truncated(h.Suspensions, MostSuspensions)
	var resumed Time
	for i := range h.Suspensions { // spans that overlap would count twice
		s := &h.Suspensions[i]
		clamp(&s.From, resumed, maxTime)
		clamp(&s.To, s.From, maxTime)
		resumed = s.To
	}
	for i := range h.Clock {
		validTime(&h.Clock[i].At)
		h.Clock[i].Wall = validWall(h.Clock[i].Wall)
	}
	slices.SortStableFunc(h.Clock, func(x, y ClockSample) int { return cmp.Compare(x.At, y.At) })
	h.Comms = slices.DeleteFunc(h.Comms, func(c *Comm) bool {
		return c == nil || c.ID == 0 || !v.group(c.Members) || !v.group(c.Remote)
	})
	v.calls(nil, h.signatures)
	h.signatures = nil
	setups := len(h.Setups)
	for _, r := range h.Ranks {
		if r.Setup < 0 || r.Setup >= setups {
			h.Setups, r.Setup = append(h.Setups[:setups], Setup{}), setups
		}
		v.rank(r)
	}
	validMemory(h)
	validContention(h)
	validProfile(h)
	if h.Network != nil {
		v.network(h.Network)
	}
}

func (v validator) rank(r *Rank) {
	validTime(&r.Start, &r.Ready, &r.Progress, &r.Process.At)
	validTime(&r.Process.CPUTime, &r.Process.RunDelay)
	if r.End != nil {
		validTime(&r.End.At)
		if r.End.Task != nil {
			validTask(r.End.Task)
		}
	}
	for i := range r.Threads {
		t := &r.Threads[i]
		validTime(&t.Since)
		v.signature(t.Open)
		v.signature(t.Last)
		t.Polling = slices.DeleteFunc(t.Polling, func(p Polling) bool { return p.Call == nil })
		for j := range t.Polling {
			p := &t.Polling[j]
			v.signature(p.Call)
			validTime(&p.Seen)
			p.Count = min(p.Count, maxFolded)
		}
	}
	for i := range r.Requests {
		v.peer(&r.Requests[i].Peer)
	}
	for i := range r.Process.Earlier {
		validTask(&r.Process.Earlier[i])
	}
	for i := range r.Process.Tasks {
		validTask(&r.Process.Tasks[i])
	}
	r.Process.Children = truncated(r.Process.Children, maxChildren)
	for _, child := range r.Process.Children {
		if child.Task != nil {
			validTask(child.Task)
		}
	}
	r.Ledger.Traffic = slices.DeleteFunc(r.Ledger.Traffic, func(t Traffic) bool { return !v.isRank(t.Peer) })
	v.commUses(r.Ledger.Comms)
	v.failedCollectives(r)
	validHandles(r)
	v.breaches(r)
	v.windows(r)
}

const maxChildren = 256

func validTask(task *Task) {
	validTime(&task.At)
	task.Stack, task.WaitsFor = truncated(task.Stack, maxStack), truncated(task.WaitsFor, maxChildren)
	task.RaisedAt = truncated(task.RaisedAt, maxStack)
	task.MPIFrames = min(max(task.MPIFrames, 0), len(task.Stack))
}

func (v validator) commUses(uses []CommUse) {
	stray := func(c Channel) bool { return !v.isRank(c.Peer) }
	for i := range uses {
		use := &uses[i]
		use.Sent, use.Received = slices.DeleteFunc(use.Sent, stray), slices.DeleteFunc(use.Received, stray)
		for _, peers := range [...][]int32{use.Sources, use.Destinations} {
			for i := range peers {
				v.peer(&peers[i])
			}
		}
	}
}

// network validates a Network or a NetworkLog, whose many fields follow from their types and names.
func (v validator) network(record any) { v.walk(reflect.ValueOf(record)) }

func (v validator) walk(value reflect.Value) {
	if value.CanAddr() && v.leaf(value.Addr().Interface()) {
		return
	}
	switch value.Kind() {
	case reflect.Pointer:
		v.walk(value.Elem())
	case reflect.Struct:
		for field, member := range value.Fields() {
			if field.Name == "Rank" && member.CanInt() && !v.isRank(int32(member.Int())) && member.Int() != Launcher {
				member.SetInt(UnknownOwner)
			} else if field.Name == "Ranks" && field.Type == reflect.TypeFor[[]int32]() {
				ranks, _ := reflect.TypeAssert[[]int32](member)
				member.Set(reflect.ValueOf(slices.DeleteFunc(ranks, func(rank int32) bool { return !v.isRank(rank) })))
			} else if field.IsExported() {
				v.walk(member)
			}
		}
	case reflect.Slice, reflect.Array:
		for i := range value.Len() {
			v.walk(value.Index(i))
		}
	default:
	}
}

func (v validator) leaf(pointer any) bool {
	switch p := pointer.(type) {
	case *Time:
		validTime(p)
	case *time.Duration:
		validTime(p)
	case *netip.Addr: // its zone is text, which is stored as bytes
		*p = p.WithZone(defused(p.Zone()))
	case *netip.AddrPort:
		address := p.Addr()
		v.leaf(&address)
		*p = netip.AddrPortFrom(address, p.Port())
	default:
		return false
	}
	return true
}
