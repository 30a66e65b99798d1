package death

import (
	"time"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
)

func init() {
	detect.Register(detect.Detector{
		Name: "recording-stopped", Doc: "the agent of a host is gone, and its ranks may not be",
		Class: report.Circumstance, Certainty: report.Proven, Run: recordingStopped,
	})
}

// recordingStopped reports the hosts whose agents are gone, while their ranks may not be.
func recordingStopped(m *model.Model) []report.Finding {
	if !m.Live && !m.EndUnknown() {
		return nil
	}
	f := report.Finding{Kind: report.RecordingStopped, Severity: report.Warning}
	var names []string
	var reached time.Duration
	for _, h := range m.Job.Hosts {
		if model.Unheard(h) {
			names, reached = append(names, h.Name), max(reached, time.Duration(h.At-model.HostStart(h)))
		}
	}
	if names == nil {
		return nil
	}
	f.Summary = report.Say("the recording stopped on %s, %s into the job. ", report.Hosts(names), report.Duration(reached))
	if m.Live {
		f.Summary = f.Summary.Then(report.Text("The job runs on, and what its ranks there have done since is unknown."))
		f.Advice = []report.Statement{report.Text("Ask again in a moment: a new agent takes over where it can.")}
	} else {
		f.Summary = f.Summary.Then(report.Text("Nothing shows whether the job has ended."))
		f.Advice = []report.Statement{report.Text("Ask the batch system about the job: a time limit or a failed host ends the recording together with it.")}
	}
	return []report.Finding{f}
}
