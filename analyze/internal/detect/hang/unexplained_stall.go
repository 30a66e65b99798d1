package hang

import (
	"slices"
	"strings"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
)

func init() {
	detect.Register(detect.Detector{
		Name: "unexplained-stall", Doc: "the job stands still, and no cause is visible",
		Class: report.NoVisibleCause, Certainty: report.Suspected, Run: unexplainedStall,
	})
}

// unexplainedStall is what is left when the job stands still and no other detector knows why.
func unexplainedStall(m *model.Model) []report.Finding {
	waits := m.InCalls()
	if !m.Still() || len(waits) == 0 {
		return nil
	}
	roots := model.Those(waits, func(w *waitfor.Wait) bool { return w.State != waitfor.Blocked && !w.Has(waitfor.Progress) })
	if len(roots) == 0 {
		roots = waits
	}
	first := model.MostTelling(roots)
	if m.Signalled() && !m.Stalled && m.Quiet < threshold.KillGrace {
		return nil // the launcher was busy ending the job, and so short a wait shows nothing
	}
	f := report.Finding{
		Kind: report.UnexplainedStall, Severity: detect.WaitSeverity(m), Waiting: model.RanksOf(waits), Evidence: m.WaitLines(roots, 2),
		Summary: report.Text("not visible. The calls match, and every partner has arrived."),
		Advice: []report.Statement{report.Text("If the transfer may only be slow, raise --stall-after."),
			report.Text("Otherwise suspect the MPI library or the fabric: try another transport or version, or fewer hosts.")},
	}
	f.Symptoms, f.BesideError = model.RanksOf(waits), report.Dropped
	if len(m.Stuck) == 0 { // then any cause of a wait, even one that may yet end, is enough
		f.YieldsTo = []report.Kind{report.Deadlock, report.UnmatchedMessage, report.MessageRace, report.CollectiveMismatch, report.RankExited, report.RankOutsideMPI, report.UnexplainedStall}
	}
	detect.SetCall(m, &f, first)
	_, unknown := m.Graph.Ahead(waits)
	switch {
	case len(unknown) > 0:
		f.Summary = report.Say("not visible. The wait leads to %s, whose present state the trace lacks.", report.Ranks(unknown))
		f.Hosts = m.HostsOf(unknown)
		f.Advice = []report.Statement{report.Text("Check that the hosts of those ranks are up, that the ranks started, and that they can write to the trace's folder."),
			report.Command("mpitrace merge").With(report.Text("joins parts that hosts wrote to their own disks"))}
	case first.State == waitfor.Opaque:
		f.Summary = report.Say("not visible. %s does not return on %s, and waits for no rank that the trace can name.", first.Call.Func, report.Ranks(model.RanksOf(roots)))
		f.Advice = []report.Statement{report.Text("Look at what that call needs from outside the job: a file system, a port, or another job.")}
		if first.Call.Func.Info().Has(calls.Bridges) && strings.HasPrefix(first.Call.Func.String(), "MPI_Intercomm") {
			f.Advice = []report.Statement{report.Text("Check that both groups call it, name each other's leader, and pass the same tag and peer communicator.")}
		}
	case first.State == waitfor.Matched:
		f.Evidence = append(f.Evidence, report.Text("ruled out: a cycle of waits, collectives that disagree, and a rank that is absent or has left"))
	default:
		f.Summary = report.Text("not visible. Ranks wait for others that have only just entered their calls.")
	}
	if info := model.OperationOf(first).Func.Info(); info.Class == calls.FileIO || slices.Contains(info.Params, "file") || slices.Contains(info.Params, "newfile") {
		f.Advice = []report.Statement{report.Text("Check that the file system answers on every host. If the I/O may only be slow, raise --stall-after.")}
	}
	f.Evidence = slices.Concat(f.Evidence, cutShort(m))
	return []report.Finding{f}
}

// cutShort says so if the job was ended before its wait had become a stall.
func cutShort(m *model.Model) []report.Statement {
	if m.Stalled {
		return nil
	}
	return []report.Statement{report.Say("the job was ended after %s without progress, short of the stall threshold of %s, so it might have gone on",
		report.Duration(m.Quiet), report.Duration(m.StallAfter))}
}
