// Package death has the detectors of why a job, or its recording, ended too soon.
package death

import (
	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "rank-exited", Doc: "a rank died or left before the others",
		Class: report.RankEnd, Certainty: report.Proven, Run: rankExited,
	})
}

// rankExited reports the ranks that left first, apart from those that the launcher then killed.
func rankExited(m *model.Model) []report.Finding {
	if len(m.FirstEnded) == 0 {
		return nil
	}
	first, n := m.Job.Rank(m.FirstEnded[0]), len(m.FirstEnded)
	f := report.Finding{
		Kind: report.RankExited, Severity: report.Error, Advice: exitAdvice(m, first),
		Summary: report.Say("%s %s%s.", report.Ranks(m.FirstEnded), model.HowEnded(first, n), circumstance(m, first)),
	}
	if model.OpenCall(first) != nil && !model.Aborts(first) {
		f.Symptoms = []int32{first.Rank} // it may have died of a collective whose members disagree
	}
	if objection := m.Objection(first); !objection.IsZero() {
		f.Summary = report.Say("the library ended %s in %s: %s.", report.Ranks(m.FirstEnded), m.CallAt(model.OpenCall(first)), objection)
	}
	left := report.Say("%s left first, %s after its first MPI call", m.RankOn(first.Rank), report.Duration(m.Processes[first.Rank].Now-first.Start))
	if call := model.OpenCall(first); call != nil && call.Func.Info().Class != calls.Abort {
		left = report.Say("%s, from within %s", left, m.InFull(call))
		detect.SetSignature(m, &f, call)
	} else if call := model.LastCall(first); call != nil {
		left = report.Say("%s; its last call was %s", left, m.CallAt(call))
	}
	heldUp := m.Graph.BehindRanks(m.FirstEnded)
	if model.OpenCall(first) != nil && !m.Live { // its partners in that call look matched
		heldUp = m.InCalls()
	}
	f.Evidence = append([]report.Statement{left}, m.WaitLines(m.Graph.Awaiting(m.FirstEnded), 2)...)
	f.Evidence = append(f.Evidence, laterEnds(m)...)
	detect.Blame(m, &f, m.FirstEnded, heldUp)
	if m.Objection(first).IsZero() {
		detect.SetCall(m, &f, model.MostTelling(heldUp))
	}
	f.Stacks = m.LastStacks(m.FirstEnded)
	explain(m, first, &f)
	return []report.Finding{f}
}

func circumstance(m *model.Model, r *trace.Rank) report.Statement {
	switch call := model.OpenCall(r); {
	case r.Finalized:
		return report.Text(" after MPI_Finalize")
	case call != nil && call.Func.Info().Class == calls.Abort:
		return m.At(call)
	case call != nil:
		return report.Say(" inside %s", m.CallAt(call))
	case r.End.Kind == trace.Exited:
		return report.Text(" without calling MPI_Finalize")
	}
	return report.Statement{}
}

// laterEnds says what became of the other ranks.
func laterEnds(m *model.Model) []report.Statement {
	var ended []*trace.Rank
	for _, p := range m.Processes {
		if p.Rank != nil && p.End != nil && !p.Gone && !p.Finalized {
			ended = append(ended, p.Rank)
		}
	}
	groups := model.GroupBy(ended, endOf)
	var lines []report.Statement
	for _, group := range groups[:min(len(groups), 2)] {
		ranks := make([]int32, len(group))
		for i, r := range group {
			ranks[i] = r.Rank
		}
		line := report.Say("afterwards %s %s", report.Ranks(ranks), model.HowEnded(group[0], len(ranks)))
		if !model.EndedItself(group[0]) {
			line = report.Say("%s, as launchers end the rest of a job", line)
		}
		lines = append(lines, line)
	}
	return lines
}

func exitAdvice(m *model.Model, r *trace.Rank) []report.Statement {
	output := report.Say("Read the last output of %s: the other ranks' errors only follow from its end.", report.Rank(r.Rank))
	var first report.Statement
	switch call := model.OpenCall(r); {
	case !m.Objection(r).IsZero():
		return []report.Statement{report.Text("Correct that call. The library's own message is in the job's error output.")}
	case model.Aborts(r):
		return []report.Statement{output}
	case model.Crashed(r.End) && call != nil:
		first = report.Text("Check that call's buffers, counts and datatypes: a crash inside MPI mostly comes from them.")
	case model.Crashed(r.End):
		first = report.Text("Build with -g -fsanitize=address (Fortran: -fcheck=all), or open the core file in gdb.")
	case r.End.Kind == trace.Exited && len(m.FirstEnded) == m.Job.Size && r.End.Status == 0:
		return []report.Statement{report.Text("Call MPI_Finalize before the program ends.")}
	case r.End.Kind == trace.Exited && call == nil:
		first = report.Text("Look for an exit, STOP or return after that call. To end the job from one rank, call MPI_Abort.")
	case r.End.Kind == trace.Exited:
		first = report.Text("The library's own message is in the job's error output.")
	case r.End.Signal != "" && r.End.Signal != "SIGKILL":
		first = report.Say("Find who sends %s: a timer or a limit of the program, a user, or the batch system.", report.Signal(r.End.Signal))
	default:
		first = report.Command("dmesg -T | grep -i oom").With(
			report.Say("on %s: the out-of-memory killer and memory limits end a rank this way", report.Host(words.Shell(m.Job.Host(r.Rank).Name))))
	}
	return []report.Statement{first, output}
}

// end has what tells apart the ways in which ranks end.
type end struct {
	kind   trace.EndKind
	status int
	signal string
}

func endOf(r *trace.Rank) end {
	switch {
	case model.Aborts(r) && r.End.Kind != trace.Aborted:
		return end{kind: trace.Aborted, status: int(model.OpenCall(r).Tag)}
	case r.End.Kind == trace.Aborted || r.End.Kind == trace.Exited:
		return end{kind: r.End.Kind, status: r.End.Status}
	}
	return end{signal: r.End.Signal}
}
