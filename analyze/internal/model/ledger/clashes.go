package ledger

import (
	"slices"

	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// End is one end of the transfers of a Clash. Call and Data are of the first of them.
type End struct {
	Ranks []int32 // in order
	Call  *trace.Signature
	Data
}

// Clash is the transfers between two lines whose type signatures differ in one way. Both ends of a
// one-sided transfer are the call of its origin.
type Clash struct {
	From, To End
	Contrast
}

// Reduction is a line that applies a predefined operation to a datatype.
type Reduction struct {
	Ranks []int32
	Call  *trace.Signature
}

// Clashes collects what the datatypes of calls show. Its zero value is empty.
type Clashes struct {
	List       []*Clash
	Reductions []*Reduction

	latest     [4]messageKey
	byKey      map[clashKey]*Clash
	reductions map[reductionKey]*Reduction
}

type endKey struct {
	function calls.Func
	site     trace.SiteID
	pattern  trace.Pattern
}

type clashKey struct {
	from, to   endKey
	difference Difference
}

type reductionKey struct {
	endKey
	op      string
	derived bool
}

// mostClashes bounds each list.
const mostClashes = 4096

func (e *End) key() endKey { return endKey{e.Call.Func, e.Call.Site, e.Pattern} }

func withRanks(set []int32, ranks ...int32) []int32 {
	for _, rank := range ranks {
		if i, found := slices.BinarySearch(set, rank); !found {
			set = slices.Insert(set, i, rank)
		}
	}
	return set
}

// compare notes how two ends differ. With mustFit, the sizes count too.
func (c *Clashes) compare(from, to End, mustFit bool) {
	found := contrast(from.Data, to.Data)
	if mustFit && found.Difference < TooLong && to.Bytes >= 0 && from.Bytes > to.Bytes {
		found = Contrast{Difference: TooLong}
	}
	if found.Difference != Alike {
		c.add(&Clash{from, to, found})
	}
}

func (c *Clashes) add(clash *Clash) {
	key := clashKey{clash.From.key(), clash.To.key(), clash.Difference}
	known := c.byKey[key]
	if known == nil {
		if len(c.List) == mostClashes {
			return
		}
		if c.byKey == nil {
			c.byKey = map[clashKey]*Clash{}
		}
		known = new(*clash)
		known.From.Ranks, known.To.Ranks = nil, nil
		c.byKey[key], c.List = known, append(c.List, known)
	}
	known.From.Ranks, known.To.Ranks = withRanks(known.From.Ranks, clash.From.Ranks...), withRanks(known.To.Ranks, clash.To.Ranks...)
}

// Join adds all of another collection.
func (c *Clashes) Join(other *Clashes) {
	for _, clash := range other.List {
		c.add(clash)
	}
	for _, r := range other.Reductions {
		c.addReduction(r.Call, r.Ranks...)
	}
}

func roomOf(receive *trace.Signature) Data {
	if receive.Func.Info().Class == calls.Sendrecv {
		return Data{receive.RecvData, receive.RecvBytes}
	}
	return Data{receive.Data, receive.Bytes}
}

// MayClash is a quick test of the ends of a message.
func MayClash(send, receive *trace.Signature) bool {
	room := roomOf(receive)
	return send.Data != "" && (send.Data != room.Pattern || send.Bytes > room.Bytes)
}

// AddMessage compares a send with the receive that took its message.
func (c *Clashes) AddMessage(from, to int32, send, receive *trace.Signature) {
	if !MayClash(send, receive) {
		return
	}
	// A program that sends bytes to a typed receive does so for every message.
	sizes := messageKey{send.Site, receive.Site, Data{send.Data, send.Bytes}, roomOf(receive), from, to}
	if slices.Contains(c.latest[:], sizes) {
		return
	}
	copy(c.latest[1:], c.latest[:])
	c.latest[0] = sizes
	has := func(call *trace.Signature, role string) bool { return slices.Contains(call.Func.Info().Params, role) }
	if has(receive, "type") && has(send, "parts") == has(receive, "parts") { // partitioned calls match only each other
		c.compare(End{[]int32{from}, send, sizes.sent}, End{[]int32{to}, receive, sizes.room}, true)
	}
}

type messageKey struct {
	send, receive trace.SiteID
	sent, room    Data
	from, to      int32
}

// AddCall notes what a call shows by itself: its reduction, and both ends of a one-sided transfer.
func (c *Clashes) AddCall(rank int32, call *trace.Signature) {
	if call == nil || call.Data == "" {
		return
	}
	if call.Op != "" && call.Op != "user" {
		c.addReduction(call, rank)
	}
	info := call.Func.Info()
	if info.Class != calls.OneSided || call.Peer == trace.ProcNull || !slices.Contains(info.Params, "ttype") ||
		call.Data == call.RecvData && call.Bytes == call.TargetBytes {
		return
	}
	from, to := End{[]int32{rank}, call, Data{call.Data, call.Bytes}}, End{[]int32{rank}, call, Data{call.RecvData, call.TargetBytes}}
	if Fetches(call) {
		from, to = to, from
	}
	c.compare(from, to, true)
}

// Fetches reports whether the count and datatype of a one-sided call are those of what it receives.
func Fetches(call *trace.Signature) bool { return slices.Contains(call.Func.Info().Params, "into") }

func (c *Clashes) addReduction(call *trace.Signature, ranks ...int32) {
	key := reductionKey{endKey{call.Func, call.Site, call.Data}, call.Op, call.Type != nil}
	if c.reductions[key] == nil {
		if len(c.Reductions) == mostClashes {
			return
		}
		if c.reductions == nil {
			c.reductions = map[reductionKey]*Reduction{}
		}
		c.reductions[key] = &Reduction{Call: call}
		c.Reductions = append(c.Reductions, c.reductions[key])
	}
	c.reductions[key].Ranks = withRanks(c.reductions[key].Ranks, ranks...)
}
