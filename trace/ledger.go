package trace

import (
	"encoding/json"
	"fmt"
	"time"

	"mpitrace/shim/calls"
)

// Ledger sums up every call of a rank that has returned, whether or not the history still holds
// it. Open calls are not in it. Its size does not grow with the length of the run.
type Ledger struct {
	Totals  []Total   `json:"totals,omitempty"`
	Traffic []Traffic `json:"traffic,omitempty"`
	// Comms has every live communicator, window and file that was used, and the latest freed ones.
	Comms    []CommUse  `json:"comms,omitempty"`
	Rejected []Rejected `json:"rejected,omitempty"` // the first few
	// Lost counts calls that are in the totals but never reached the history, by overflow.
	Lost uint64 `json:"lost,omitempty"`
	// Inexact says that some operations went uncounted, so that Comms and the rank's Requests
	// prove nothing, but for what Uncounted vouches for.
	Inexact   bool      `json:"inexact,omitempty"`
	Uncounted Uncounted `json:"uncounted,omitzero"`
	// Chunks counts the chunks of history that hold these calls, so that a missing end is seen.
	Chunks uint32 `json:"chunks,omitempty"`
}

// Total sums the calls of one function, site, communicator and size class.
type Total struct {
	Func calls.Func `json:"func"`
	Site SiteID     `json:"site,omitempty"`
	Comm CommID     `json:"comm,omitempty"` // zero once the communicator has left the ledger
	// SizeClass is bits.Len64 of a call's bytes.
	SizeClass uint8         `json:"size_class,omitempty"`
	Calls     uint64        `json:"calls"`
	Polls     uint64        `json:"polls,omitempty"` // how many of Calls were failed polls
	Bytes     uint64        `json:"bytes,omitempty"`
	Time      time.Duration `json:"time,omitempty"`
}

// Traffic sums what a rank sent to one peer: messages, one-sided calls and SendSizes.
type Traffic struct {
	Peer     int32  `json:"peer"`
	Messages uint64 `json:"messages"`
	Bytes    uint64 `json:"bytes"`
}

// CommUse is what one rank has done on one communicator, window or file.
type CommUse struct {
	ID    CommID `json:"id"`
	Freed bool   `json:"freed,omitempty"`
	// Collectives counts those begun by calls that returned. So it is also the place, from zero,
	// of a collective that the rank is in now.
	Collectives uint64 `json:"collectives,omitempty"`
	// Recent has the last few of them, oldest first; the last has place Collectives-1.
	Recent []*Signature `json:"recent,omitempty"`
	// Calls counts collectives and window synchronisation by function, site, peer, Op and Group.
	Calls []CallCount `json:"calls,omitempty"`
	// Sent counts sends that began and were not cancelled; Received, receives that ended.
	Sent     []Channel `json:"sent,omitempty"`
	Received []Channel `json:"received,omitempty"`
	// Sources and Destinations are the rank's neighbours in the topology.
	Sources      []int32 `json:"sources,omitempty"`
	Destinations []int32 `json:"destinations,omitempty"`
}

// CallCount counts calls that differ at most in size.
type CallCount struct {
	Last  *Signature `json:"last"`
	At    Time       `json:"at"` // when Last returned
	Count uint64     `json:"count"`
}

// TagBuckets bounds the channels to one peer. Past that many tags, or after an overflow that mixed
// some, they are all Folded: tags that are equal modulo TagBuckets share a channel.
// Fold the other side too before comparing counts.
const TagBuckets = 251

// TagGroup returns what the tags of a Folded channel have in common.
func TagGroup(tag int32) int32 { return int32(uint32(tag) % TagBuckets) }

// Channel counts the messages to or from one peer under one tag or, if Folded, one group of tags.
type Channel struct {
	Peer     int32      `json:"peer"`
	Tag      int32      `json:"tag"` // of the last message
	Folded   bool       `json:"folded,omitempty"`
	Messages uint64     `json:"messages"`
	Largest  int64      `json:"largest,omitempty"` // bytes of the largest operation that ended
	Last     *Signature `json:"last"`              // origin of the last message
	At       Time       `json:"at"`
}

// MarshalJSON keeps the count of a Folded channel from reading as that of one tag.
func (c Channel) MarshalJSON() ([]byte, error) {
	type plain Channel
	if !c.Folded {
		return json.Marshal(plain(c))
	}
	return json.Marshal(struct {
		plain
		Tag     *int32 `json:"tag,omitempty"` // hides that of plain
		Tags    string `json:"tags"`
		LastTag int32  `json:"last_tag"`
	}{plain: plain(c), Tags: fmt.Sprintf("%d modulo %d", TagGroup(c.Tag), TagBuckets), LastTag: c.Tag})
}

// Rejected is a call that returned an error.
type Rejected struct {
	Call   *Signature `json:"call"`
	Result int32      `json:"result"`
	At     Time       `json:"at"`
}
