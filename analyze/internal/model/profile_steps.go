package model

import (
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// ExcessWhenLonger is ExcessBefore for ranks that take turns at being late: it compares only the steps
// in which the rank took longer than the peer. Where their steps don't pair up, it compares all.
func (m *Model) ExcessWhenLonger(rank, peer int32, function calls.Func, site trace.SiteID) []Excess {
	mine, theirs := m.StretchesBefore(rank, function, site), m.StretchesBefore(peer, function, site)
	spans := map[int32][]trace.Span{rank: mine, peer: theirs}
	ofCode := m.sampledIn(spans)
	if len(mine) == len(theirs) {
		clear(spans)
		for i, own := range mine {
			if own.To-own.From > theirs[i].To-theirs[i].From {
				spans[rank], spans[peer] = append(spans[rank], own), append(spans[peer], theirs[i])
			}
		}
	}
	return m.excess(rank, m.somePeers(rank, []int32{peer}), m.sampledIn(spans), ofCode)
}
