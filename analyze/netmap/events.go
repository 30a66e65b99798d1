package netmap

import (
	"fmt"

	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// Ranks returns the ranks that an event of a host concerns: those at the ends of its connection,
// or for an event of a device all ranks of the host.
func (m *Map) Ranks(h *trace.Host, event trace.NetworkEvent) []int32 {
	var ranks []int32
	if !event.Local.IsValid() {
		for _, r := range h.Ranks {
			ranks = append(ranks, r.Rank)
		}
		return ranks
	}
	for _, rank := range []int32{event.Rank, m.peer(h, event.Local, event.Remote).Rank} {
		if rank >= 0 {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// Describe returns one line, such as "rank 0 (h1) → rank 1 (h2): 3rd timeout in a row".
func (m *Map) Describe(h *trace.Host, event trace.NetworkEvent) string {
	where := h.Name
	if event.Local.IsValid() {
		where = (&Route{End{Rank: event.Rank, Host: h}, m.peer(h, event.Local, event.Remote)}).String()
	} else if event.Device != "" {
		where += " " + event.Device
	}
	return where + ": " + whatHappened(event)
}

func whatHappened(event trace.NetworkEvent) string {
	switch event.Kind {
	case trace.NetConnect:
		return "connection to " + event.Remote.String()
	case trace.NetAccept:
		return "connection from " + event.Remote.String()
	case trace.NetRetransmit:
		return words.Count(event.Count, "segment") + " retransmitted"
	case trace.NetTimeout:
		return words.Ordinal(event.Count) + " timeout in a row"
	case trace.NetZeroWindow:
		return event.Detail + " receive window is full"
	case trace.NetDrop:
		return "the kernel dropped a packet: " + event.Detail
	case trace.NetCounter:
		return fmt.Sprintf("%s rose by %s", event.Detail, words.Number(event.Count))
	}
	return string(event.Kind) + " " + event.Detail
}
