package misuse

import (
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/unbuffered"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
)

const linksShown = 4

func init() {
	detect.Register(detect.Detector{
		Name: "unsafe-send", Doc: "a send got through only because the library buffered it",
		Class: report.Misuse, Certainty: report.Proven, NeedsHistory: true, Run: unsafeSends,
	})
}

// unsafeSends reports the cycles that would have been deadlocks had the library not buffered a send.
func unsafeSends(m *model.Model) []report.Finding {
	var findings []report.Finding
	for _, cycle := range m.History.Cycles[:min(len(m.History.Cycles), 3)] {
		findings = append(findings, unsafeSend(m, cycle))
	}
	return findings
}

func unsafeSend(m *model.Model, cycle []unbuffered.Link) report.Finding {
	first := slices.IndexFunc(cycle, func(l unbuffered.Link) bool { return l.Send && m.LibraryOf(l.Origin) == "" })
	if first < 0 {
		first = slices.IndexFunc(cycle, func(l unbuffered.Link) bool { return l.Send })
	}
	cycle = slices.Concat(cycle[first:], cycle[:first])
	send := cycle[0].Origin
	f := report.Finding{
		Kind: report.UnsafeSend, Severity: report.Warning,
		Summary: report.Say("%s got through only because the library buffered it. With larger messages or another library it can deadlock.", m.CallAt(send)),
		Advice: []report.Statement{
			report.Text("Post the receive first with MPI_Irecv, or use MPI_Sendrecv."),
			report.Text("To prove a fix, run once with MPI_Ssend in place of MPI_Send: it never buffers."),
		},
	}
	if send.Func.Info().Class == calls.Collective {
		f.Advice = []report.Statement{
			report.Text("Order the calls so that every member can reach this collective while the others wait in it, or use its nonblocking form."),
			report.Text("To prove a fix, run once with an MPI_Barrier before it: the standard lets any collective wait for all members."),
		}
	}
	detect.SetSignature(m, &f, send)
	leaveToLibrary(m, &f, send)
	for i, link := range cycle {
		if link.Send {
			f.Culprits = append(f.Culprits, link.Rank)
		} else {
			f.Waiting = append(f.Waiting, link.Rank)
		}
		if i < linksShown {
			f.Evidence = append(f.Evidence, report.Say("unbuffered, %s would wait for %s in %s", report.Rank(link.Rank), report.Rank(link.Peer), m.InFull(link.Origin)))
		}
	}
	if len(cycle) > linksShown {
		f.Evidence = append(f.Evidence, report.Say("and so on, around a cycle of %s", report.Count(len(cycle), "rank")))
	}
	inCycle := len(f.Culprits)
	for _, r := range m.History.Ranks {
		if r.Unsafe != nil && r.Unsafe.Site == send.Site && send.Site != 0 {
			f.Culprits = append(f.Culprits, r.Rank)
		}
	}
	if f.Culprits = report.RankSet(f.Culprits); len(f.Culprits) > inCycle {
		f.Evidence = append(f.Evidence, report.Say("in %s, that send is unsafe on %s", m.Stretch(), report.Ranks(f.Culprits)))
		f.Waiting = report.Without(f.Waiting, f.Culprits)
	}
	return f
}
