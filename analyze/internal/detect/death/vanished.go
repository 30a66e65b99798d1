package death

import (
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// killedUnseen takes from the launcher what an older kernel did not tell the agent.
func killedUnseen(m *model.Model, r *trace.Rank, f *report.Finding) bool {
	signal := m.KillByStatus()
	if r.End == nil || r.End.Kind != trace.Vanished || model.EndedItself(r) || signal == "" {
		return false
	}
	killed := *r
	killed.End = &trace.End{Kind: trace.Signaled, Signal: signal}
	f.Death, f.Advice = report.DeathByKill, exitAdvice(m, &killed)
	f.Summary = report.Say("%s %s killed by %s%s.", report.Ranks(m.FirstEnded), words.Agree(len(m.FirstEnded), "was", "were"), signal, circumstance(m, r))
	f.Evidence = append(f.Evidence, report.Say("the signal is known from the launcher's exit status, %d", m.Job.Run.Status))
	return true
}
