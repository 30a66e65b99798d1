package death

import (
	"cmp"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
)

func init() {
	detect.Register(detect.Detector{
		Name: "ended-from-outside", Doc: "the job was ended while nothing was visibly wrong with it",
		Class: report.EndFromOutside, Certainty: report.Suspected, Run: endedFromOutside,
	})
}

// endedFromOutside says where a job was that was ended while nothing was visibly wrong with it.
func endedFromOutside(m *model.Model) []report.Finding {
	if m.Live || m.Completed || m.EndUnknown() {
		return nil
	}
	waits := m.InCalls()
	f := report.Finding{
		Kind: report.RankExited, Severity: report.Error, Waiting: model.RanksOf(waits), Evidence: m.WaitLines(waits, 3),
		Advice: []report.Statement{report.Text("Look for a time or memory limit, a cancelled job or a failed host in the batch system's log.")},
	}
	f.BesideError = report.Dropped
	detect.SetCall(m, &f, model.MostTelling(waits))
	how := report.Text("the job was ended from outside")
	if signal := endingSignal(m); signal != "" {
		how = report.Say("%s, by %s", how, report.Signal(signal))
	}
	f.Summary = report.Say("%s. It was not stalled then, and no rank is seen to be at fault.", how)
	if len(waits) == 0 {
		f.Summary = report.Say("%s, while no rank was in MPI.", how)
	} else if run := m.Job.Run; run != nil && run.End != 0 && !m.Signalled() && run.Status > 0 && run.Status < 128 && endingSignal(m) == "SIGKILL" {
		// So Hydra answers a fatal error of the library: it kills all ranks at once.
		f.Summary = report.Say("the launcher killed all ranks at once, and exited with status %d. Either one was killed first, or the library found a fatal error in one of these calls.", run.Status)
		f.Advice = append([]report.Statement{report.Text("Read the job's error output, where the library names the rank and the argument.")}, f.Advice...)
	} else if awaited := report.Without(m.Graph.Awaited(waits), f.Waiting); len(awaited) > 0 {
		f.Evidence = append(f.Evidence, report.Say("%s had not arrived, but the wait was too short to mean anything", report.Ranks(awaited)))
	}
	return []report.Finding{f}
}

func endingSignal(m *model.Model) string {
	var signal string
	if m.Job.Run != nil {
		signal = m.Job.Run.Signal
	}
	for r := range m.Job.Ranks {
		if r.End != nil {
			signal = cmp.Or(signal, r.End.Signal)
		}
	}
	return signal
}
