package analyze

import (
	"fmt"
	"slices"
	"time"

	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// endUnknown reports whether the recording stopped, and nothing shows that the job did too.
func (m *model) endUnknown() bool {
	launcherEnded := m.job.Run != nil && m.job.Run.End != 0
	if m.report.Live || m.completed || launcherEnded || m.signalled() {
		return false
	}
	for r := range m.job.Ranks {
		if r.End != nil && !r.Finalized {
			return false
		}
	}
	return slices.ContainsFunc(m.job.Hosts, func(h *trace.Host) bool { return h.Liveness == trace.Silent })
}

// recordingStopped reports the hosts whose agents are gone, while their ranks may not be.
func recordingStopped(m *model) []Finding {
	if !m.report.Live && !m.endUnknown() {
		return nil
	}
	f := Finding{Kind: RecordingStopped, Severity: Warning}
	var names []string
	var reached time.Duration
	for _, h := range m.job.Hosts {
		if unheard(h) {
			names, reached = append(names, h.Name), max(reached, time.Duration(h.At-hostStart(h)))
		}
	}
	if names == nil {
		return nil
	}
	f.Summary = fmt.Sprintf("the recording stopped on %s, %s into the job. ", words.List(names), words.Duration(reached))
	if m.report.Live {
		f.Summary += "The job runs on, and what its ranks there have done since is unknown."
		f.Advice = []string{"Ask again in a moment: a new agent takes over where it can."}
	} else {
		f.Summary += "Nothing shows whether the job has ended."
		f.Advice = []string{"Ask the batch system about the job: a time limit or a failed host ends the recording together with it."}
	}
	return []Finding{f}
}

func unheard(h *trace.Host) bool { return h.Liveness == trace.Unrecorded || h.Liveness == trace.Silent }

// current reports whether the state of a host is recent enough to conclude anything from.
func (m *model) current(h *trace.Host) bool {
	return m.outdated[h] == 0 && (!m.report.Live || !unheard(h))
}
