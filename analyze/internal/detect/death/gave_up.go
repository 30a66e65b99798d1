package death

import (
	"slices"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// gaveUpOnPeer explains a library that ran out of retries toward a rank which was already gone.
func gaveUpOnPeer(m *model.Model, r *trace.Rank, f *report.Finding) bool {
	if m.Complaint() == 0 || !m.MayHaveGivenUp(r) {
		return false
	}
	lost := m.LostBefore(r)
	if len(lost) == 0 {
		return false
	}
	f.Death, f.Hosts = report.DeathByLibraryAbort, m.HostsOf(lost)
	f.Summary = report.Say("the library ended %s%s for want of an answer, after %s had ended or fallen silent.",
		report.Ranks(m.FirstEnded), circumstance(m, r), report.Ranks(lost))
	f.Evidence = slices.Insert(f.Evidence, 0, m.DescribeComplaint())
	f.Advice = []report.Statement{report.Say("Check first whether %s crashed or was cut off: retries toward a peer that is gone run out on a sound fabric too.", report.Hosts(f.Hosts))}
	return true
}
