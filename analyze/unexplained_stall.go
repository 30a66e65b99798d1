package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
)

// unexplainedStall is what is left when the job stands still and no other detector knows why.
func unexplainedStall(m *model) []Finding {
	waits := m.unaccounted(func(*waitfor.Wait) bool { return true })
	if !m.still() || m.explained() || len(waits) == 0 || len(m.stuck) == 0 && slices.Contains(m.accounted, true) {
		return nil
	}
	roots := those(waits, func(w *waitfor.Wait) bool { return w.State != waitfor.Blocked })
	if len(roots) == 0 {
		roots = waits
	}
	first := mostTelling(roots)
	if inFinalize(first) && m.signalled() && !m.report.Stalled && m.quiet < killGrace {
		return nil // MPI_Finalize needs the launcher, which was busy ending the job
	}
	f := Finding{
		Kind: UnexplainedStall, Severity: m.graveIfOver(), Waiting: ranksOf(waits), Evidence: m.waitLines(roots, 2),
		Summary: "not visible. The calls match, and every partner has arrived.",
		Advice: []string{"If the transfer may only be slow, raise --stall-after.",
			"Otherwise suspect the MPI library or the fabric: try another transport or version, or fewer hosts."},
	}
	m.setCall(&f, first)
	_, unknown := m.graph.Ahead(waits)
	switch {
	case len(unknown) > 0:
		f.Summary = fmt.Sprintf("not visible. The wait leads to %s, whose present state the trace lacks.", words.Ranks(unknown))
		f.Hosts = m.hostsOf(unknown)
		f.Advice = []string{"Check that the hosts of those ranks are up, that the ranks started, and that they can write to the trace's folder.",
			"mpitrace merge     joins parts that hosts wrote to their own disks"}
	case first.State == waitfor.Opaque:
		f.Summary = fmt.Sprintf("not visible. %s does not return on %s, and waits for no rank that the trace can name.", first.Call.Func, words.Ranks(ranksOf(roots)))
		f.Advice = []string{"Look at what that call needs from outside the job: a file system, a port, or another job."}
		if first.Call.Func.Info().Has(calls.Bridges) && strings.HasPrefix(first.Call.Func.String(), "MPI_Intercomm") {
			f.Advice = []string{"Check that both groups call it, name each other's leader, and pass the same tag and peer communicator."}
		}
	case first.State == waitfor.Matched:
		f.Evidence = append(f.Evidence, "ruled out: a cycle of waits, collectives that disagree, and a rank that is absent or has left")
	default:
		f.Summary = "not visible. Ranks wait for others that have only just entered their calls."
	}
	if info := operationOf(first).Func.Info(); info.Class == calls.FileIO || slices.Contains(info.Params, "file") || slices.Contains(info.Params, "newfile") {
		f.Advice = []string{"Check that the file system answers on every host. If the I/O may only be slow, raise --stall-after."}
	}
	f.Evidence = slices.Concat(f.Evidence, m.ruledOut, m.cutShort())
	return []Finding{f}
}

// cutShort says so if the job was ended before its wait had become a stall.
func (m *model) cutShort() []string {
	if m.report.Stalled {
		return nil
	}
	return []string{fmt.Sprintf("the job was ended after %s without progress, short of the stall threshold of %s, so it might have gone on",
		words.Duration(m.quiet), words.Duration(m.threshold))}
}

// endedFromOutside says where a job was that was ended while nothing was visibly wrong with it.
func endedFromOutside(m *model) []Finding {
	if m.report.Live || m.completed || m.explained() || m.endUnknown() {
		return nil
	}
	waits := m.unaccounted(func(*waitfor.Wait) bool { return true })
	f := Finding{
		Kind: RankExited, Severity: Error, Waiting: ranksOf(waits), Evidence: m.waitLines(waits, 3),
		Advice: []string{"Look for a time or memory limit, a cancelled job or a failed host in the batch system's log."},
	}
	m.setCall(&f, mostTelling(waits))
	how := "the job was ended from outside"
	if signal := m.endingSignal(); signal != "" {
		how += ", by " + signal
	}
	f.Summary = how + ". It was not stalled then, and no rank is seen to be at fault."
	if len(waits) == 0 {
		f.Summary = how + ", while no rank was in MPI."
	} else if run := m.job.Run; run != nil && run.End != 0 && !m.signalled() && run.Status > 0 && run.Status < 128 && m.endingSignal() == "SIGKILL" {
		// So Hydra answers a fatal error of the library: it kills all ranks at once.
		f.Summary = fmt.Sprintf("the launcher killed all ranks at once, and exited with status %d. Either one was killed first, or the library found a fatal error in one of these calls.", run.Status)
		f.Advice = append([]string{"Read the job's error output, where the library names the rank and the argument."}, f.Advice...)
	} else if awaited := without(m.graph.Awaited(waits), f.Waiting); len(awaited) > 0 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s not arrived, but the wait was too short to mean anything", subject(awaited, "had", "had")))
	}
	return []Finding{f}
}

func (m *model) endingSignal() string {
	var signal string
	if m.job.Run != nil {
		signal = m.job.Run.Signal
	}
	for r := range m.job.Ranks {
		if r.End != nil {
			signal = cmp.Or(signal, r.End.Signal)
		}
	}
	return signal
}
