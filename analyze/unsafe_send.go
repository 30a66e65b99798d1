package analyze

import (
	"fmt"
	"slices"

	"mpitrace/analyze/internal/model/unbuffered"
	"mpitrace/internal/present/words"
)

const linksShown = 4

// unsafeSends reports the cycles that would have been deadlocks had the library not buffered a send.
func unsafeSends(m *model) []Finding {
	var findings []Finding
	for _, cycle := range m.history.Cycles[:min(len(m.history.Cycles), 3)] {
		findings = append(findings, m.unsafeSend(cycle))
	}
	return findings
}

func (m *model) unsafeSend(cycle []unbuffered.Link) Finding {
	first := slices.IndexFunc(cycle, func(l unbuffered.Link) bool { return l.Send })
	cycle = slices.Concat(cycle[first:], cycle[:first])
	send := cycle[0].Origin
	f := Finding{
		Kind: UnsafeSend, Severity: Warning,
		Summary: fmt.Sprintf("%s got through only because the library buffered it. With larger messages or another library it can deadlock.", m.callAt(send)),
		Advice: []string{
			"Post the receive first with MPI_Irecv, or use MPI_Sendrecv.",
			"To prove a fix, run once with MPI_Ssend in place of MPI_Send: it never buffers.",
		},
	}
	m.setSignature(&f, send)
	for i, link := range cycle {
		if link.Send {
			f.Culprits = append(f.Culprits, link.Rank)
		} else {
			f.Waiting = append(f.Waiting, link.Rank)
		}
		if i < linksShown {
			f.Evidence = append(f.Evidence, fmt.Sprintf("unbuffered, rank %d would wait for rank %d in %s", link.Rank, link.Peer, m.inFull(link.Origin)))
		}
	}
	if len(cycle) > linksShown {
		f.Evidence = append(f.Evidence, fmt.Sprintf("and so on, around a cycle of %s", words.Count(len(cycle), "rank")))
	}
	inCycle := len(f.Culprits)
	for _, r := range m.history.Ranks {
		if r.Unsafe != nil && r.Unsafe.Site == send.Site && send.Site != 0 {
			f.Culprits = append(f.Culprits, r.Rank)
		}
	}
	if f.Culprits = rankSet(f.Culprits); len(f.Culprits) > inCycle {
		f.Evidence = append(f.Evidence, "in "+m.report.Stretch()+", that send is unsafe on "+words.Ranks(f.Culprits))
		f.Waiting = slices.DeleteFunc(f.Waiting, func(rank int32) bool { _, found := slices.BinarySearch(f.Culprits, rank); return found })
	}
	return f
}
