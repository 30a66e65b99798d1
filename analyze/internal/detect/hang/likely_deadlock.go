package hang

import (
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
)

func init() {
	detect.Register(detect.Detector{
		Name: "likely-deadlock", Doc: "ranks seem to wait for each other, but a doubt stands in the way of a proof",
		Class: report.Cycle, Certainty: report.Suspected, Run: likelyDeadlocks,
	})
}

// likelyDeadlocks looks again, without the doubts that kept a cycle from being proven.
func likelyDeadlocks(m *model.Model) []report.Finding {
	if m.Presumed == nil {
		return nil
	}
	doubt := report.Text("a thread that has not called MPI yet, or a matched transfer, could still end the wait")
	if w := m.DoubtedWait(); w != nil {
		doubt = report.Say("the counts of messages leave open whether the transfer that %s waits for has a partner", report.Rank(w.Rank))
	}
	findings := slices.Concat(libraryCalls(m.Presumed), unreadyPartitions(m.Presumed), finalizedEarly(m.Presumed), deadlocks(m.Presumed))
	for i := range findings {
		f := &findings[i]
		f.Severity, f.Certainty, f.BesideError = detect.WaitSeverity(m), report.Suspected, report.Dropped
		f.Summary, f.Evidence = report.Say("probably, %s", f.Summary), append(f.Evidence, report.Say("not proven: %s", doubt))
	}
	return findings
}
