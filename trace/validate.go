package trace

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"time"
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
		case low == OutsideJob && (high == low || s.Step >= -OutsideJob || s.Step <= OutsideJob):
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

// required validates a Signature that must be there.
func (v validator) required(s **Signature) {
	if *s == nil {
		*s = &unknownSignature
		return
	}
	v.signature(*s)
}

func (p *Pulse) validate() {
	validTime(&p.At, &p.Snapshot)
	validTime(&p.Interval, &p.Quiet, &p.LongestWait)
	for _, n := range []*int{&p.JobSize, &p.Ranks, &p.Alive} {
		clamp(n, 0, maxRanks)
	}
}

func (v validator) host(h *Host) {
	clamp(&h.JobSize, 0, maxRanks)
	clamp(&h.Machine.CPUs, 0, 1<<16)
	validTime(&h.StallAfter)
	for i := range h.Clock {
		validTime(&h.Clock[i].At)
		h.Clock[i].Wall = validWall(h.Clock[i].Wall)
	}
	slices.SortStableFunc(h.Clock, func(x, y ClockSample) int { return cmp.Compare(x.At, y.At) })
	h.Comms = slices.DeleteFunc(h.Comms, func(c *Comm) bool {
		return c == nil || c.ID == 0 || !v.group(c.Members) || !v.group(c.Remote)
	})
	for _, c := range h.Comms {
		if c.Parent == c.ID {
			c.Parent = 0
		}
	}
	setups := len(h.Setups)
	for _, r := range h.Ranks {
		if r.Setup < 0 || r.Setup >= setups {
			h.Setups, r.Setup = append(h.Setups[:setups], Setup{}), setups
		}
		v.rank(r)
	}
	if h.Network != nil {
		validateByType(h.Network)
	}
}

func (v validator) rank(r *Rank) {
	validTime(&r.Start, &r.Progress, &r.Process.At)
	validTime(&r.Process.CPUTime, &r.Process.RunDelay)
	if r.End != nil {
		validTime(&r.End.At)
	}
	for i := range r.Threads {
		t := &r.Threads[i]
		validTime(&t.Since)
		v.signature(t.Open)
		v.signature(t.Last)
		for j := range t.Polling {
			v.required(&t.Polling[j].Call)
			validTime(&t.Polling[j].Seen)
		}
	}
	for i := range r.Requests {
		request := &r.Requests[i]
		if request.Kind > OpCollective {
			request.Kind = OpOther
		}
		v.required(&request.Origin)
		v.peer(&request.Peer)
		validSize(&request.Bytes)
		validTime(&request.Since)
	}
	for i := range r.Process.Tasks {
		task := &r.Process.Tasks[i]
		validTime(&task.At)
		task.Stack = truncated(task.Stack, maxStack)
	}
	v.ledger(&r.Ledger)
}

func (v validator) ledger(l *Ledger) {
	for i := range l.Totals {
		t := &l.Totals[i]
		t.SizeClass, t.Polls = min(t.SizeClass, 63), min(t.Polls, t.Calls)
		validTime(&t.Time)
	}
	l.Traffic = slices.DeleteFunc(l.Traffic, func(t Traffic) bool { return !v.isRank(t.Peer) })
	for i := range l.Comms {
		v.commUse(&l.Comms[i])
	}
	for i := range l.Rejected {
		v.required(&l.Rejected[i].Call)
		validTime(&l.Rejected[i].At)
	}
}

func (v validator) commUse(use *CommUse) {
	use.Collectives = min(use.Collectives, maxFolded)
	use.Recent = use.Recent[len(use.Recent)-int(min(use.Collectives, uint64(len(use.Recent)))):]
	for i := range use.Recent {
		v.required(&use.Recent[i])
	}
	for i := range use.Calls {
		v.required(&use.Calls[i].Last)
		validTime(&use.Calls[i].At)
	}
	use.Sent, use.Received = v.channels(use.Sent), v.channels(use.Received)
	for _, peers := range [][]int32{use.Sources, use.Destinations} {
		for i := range peers {
			v.peer(&peers[i])
		}
	}
}

func (v validator) channels(list []Channel) []Channel {
	for i := range list {
		c := &list[i]
		v.required(&c.Last)
		validTime(&c.At)
		clamp(&c.Largest, 0, maxBytes)
		c.Messages = min(c.Messages, maxFolded)
	}
	return slices.DeleteFunc(list, func(c Channel) bool { return !v.isRank(c.Peer) })
}

// validateByType validates what the types alone tell: times are in range, and no list holds nil.
func validateByType(record any) { validateValue(reflect.ValueOf(record)) }

func validateValue(v reflect.Value) {
	switch v.Kind() {
	case reflect.Int64:
		if t := v.Type(); v.CanSet() && (t == reflect.TypeFor[Time]() || t == reflect.TypeFor[time.Duration]()) {
			v.SetInt(min(max(v.Int(), 0), maxTime))
		}
	case reflect.Pointer:
		validateValue(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			validateValue(v.Field(i))
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			element := v.Index(i)
			if element.Kind() == reflect.Pointer && element.IsNil() {
				element.Set(reflect.New(element.Type().Elem()))
			}
			validateValue(element)
		}
	}
}
