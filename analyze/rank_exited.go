package analyze

import (
	"fmt"
	"time"

	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// rankExited reports the ranks that left first, apart from those that the launcher then killed.
func rankExited(m *model) []Finding {
	if len(m.leavers) == 0 {
		return nil
	}
	first, n := m.job.Rank(m.leavers[0]), len(m.leavers)
	if m.accounted[first.Rank] && openCall(first) != nil && !aborts(first) {
		return nil // it died of a collective that is reported
	}
	f := Finding{Kind: RankExited, Severity: Error, Summary: words.Ranks(m.leavers) + " " + howEnded(first, n) + m.circumstance(first) + "."}
	if objection := m.objection(first); objection != "" {
		f.Summary = fmt.Sprintf("the library ended %s in %s: %s.", words.Ranks(m.leavers), m.callAt(openCall(first)), objection)
	}
	left := fmt.Sprintf("%s left first, %s after its first MPI call", m.rankOn(first.Rank), words.Duration(time.Duration(m.processes[first.Rank].Now-first.Start)))
	if call := openCall(first); call != nil && call.Func.Info().Class != calls.Abort {
		left += ", from within " + m.inFull(call)
		m.setSignature(&f, call)
	} else if call := lastCall(first); call != nil {
		left += "; its last call was " + m.callAt(call)
	}
	heldUp := m.graph.BehindRanks(m.leavers)
	if openCall(first) != nil && !m.report.Live { // its partners in that call look matched
		heldUp = m.unaccounted(func(*waitfor.Wait) bool { return true })
	}
	f.Evidence = append([]string{left}, m.waitLines(m.graph.Awaiting(m.leavers), 2)...)
	f.Evidence = append(f.Evidence, m.laterEnds()...)
	f.Advice = m.exitAdvice(first)
	m.blame(&f, m.leavers, heldUp)
	if m.objection(first) == "" {
		m.setCall(&f, mostTelling(heldUp))
	}
	return []Finding{f}
}

func (m *model) circumstance(r *trace.Rank) string {
	switch call := openCall(r); {
	case r.Finalized:
		return " after MPI_Finalize"
	case call != nil && call.Func.Info().Class == calls.Abort:
		return m.at(call)
	case call != nil:
		return " inside " + m.callAt(call)
	case r.End.Kind == trace.Exited:
		return " without calling MPI_Finalize"
	}
	return ""
}

// laterEnds says what became of the other ranks.
func (m *model) laterEnds() []string {
	var ended []*trace.Rank
	for _, p := range m.processes {
		if p.Rank != nil && p.End != nil && !p.Gone && !p.Finalized {
			ended = append(ended, p.Rank)
		}
	}
	groups := groupBy(ended, func(r *trace.Rank) string { return howEnded(r, 1) })
	var lines []string
	for _, group := range groups[:min(len(groups), 2)] {
		ranks := make([]int32, len(group))
		for i, r := range group {
			ranks[i] = r.Rank
		}
		line := fmt.Sprintf("afterwards %s %s", words.Ranks(ranks), howEnded(group[0], len(ranks)))
		if !ownAct(group[0]) {
			line += ", as launchers end the rest of a job"
		}
		lines = append(lines, line)
	}
	return lines
}

func (m *model) exitAdvice(r *trace.Rank) []string {
	output := fmt.Sprintf("Read the last output of rank %d: the other ranks' errors only follow from its end.", r.Rank)
	switch call := openCall(r); {
	case m.objection(r) != "":
		return []string{"Correct that call. The library's own message is in the job's error output."}
	case aborts(r):
		return []string{output}
	case crashed(r.End) && call != nil:
		return []string{"Check that call's buffers, counts and datatypes: a crash inside MPI mostly comes from them.", output}
	case crashed(r.End):
		return []string{"Build with -g -fsanitize=address (Fortran: -fcheck=all), or open the core file in gdb.", output}
	case r.End.Kind == trace.Exited && len(m.leavers) == m.job.Size && r.End.Status == 0:
		return []string{"Call MPI_Finalize before the program ends."}
	case r.End.Kind == trace.Exited && call == nil:
		return []string{"Look for an exit, STOP or return after that call. To end the job from one rank, call MPI_Abort.", output}
	case r.End.Kind == trace.Exited:
		return []string{"The library's own message is in the job's error output.", output}
	case r.End.Signal != "" && r.End.Signal != "SIGKILL":
		return []string{"Find who sends " + r.End.Signal + ": a timer or a limit of the program, a user, or the batch system.", output}
	}
	return []string{fmt.Sprintf("dmesg -T | grep -i oom     on %s: the out-of-memory killer and memory limits end a rank this way",
		words.Shell(m.job.Host(r.Rank).Name)), output}
}
