// Package death has the detectors of why a job, or its recording, ended too soon.
package death

import (
	"fmt"
	"time"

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
	f := report.Finding{Kind: report.RankExited, Severity: report.Error, Summary: report.Text(words.Ranks(m.FirstEnded) + " " + model.HowEnded(first, n).String() + circumstance(m, first) + ".")}
	if model.OpenCall(first) != nil && !model.Aborts(first) {
		f.Symptoms = []int32{first.Rank} // it may have died of a collective whose members disagree
	}
	if objection := m.Objection(first); !objection.IsZero() {
		f.Summary = report.Say("the library ended %s in %s: %s.", words.Ranks(m.FirstEnded), m.CallAt(model.OpenCall(first)), objection)
	}
	left := fmt.Sprintf("%s left first, %s after its first MPI call", m.RankOn(first.Rank), words.Duration(time.Duration(m.Processes[first.Rank].Now-first.Start)))
	if call := model.OpenCall(first); call != nil && call.Func.Info().Class != calls.Abort {
		left += ", from within " + m.InFull(call).String()
		detect.SetSignature(m, &f, call)
	} else if call := model.LastCall(first); call != nil {
		left += "; its last call was " + m.CallAt(call).String()
	}
	heldUp := m.Graph.BehindRanks(m.FirstEnded)
	if model.OpenCall(first) != nil && !m.Live { // its partners in that call look matched
		heldUp = m.InCalls()
	}
	f.Evidence = append([]report.Statement{report.Text(left)}, m.WaitLines(m.Graph.Awaiting(m.FirstEnded), 2)...)
	f.Evidence = append(f.Evidence, report.Texts(laterEnds(m))...)
	f.Advice = report.Texts(exitAdvice(m, first))
	detect.Blame(m, &f, m.FirstEnded, heldUp)
	if m.Objection(first).IsZero() {
		detect.SetCall(m, &f, model.MostTelling(heldUp))
	}
	return []report.Finding{f}
}

func circumstance(m *model.Model, r *trace.Rank) string {
	switch call := model.OpenCall(r); {
	case r.Finalized:
		return " after MPI_Finalize"
	case call != nil && call.Func.Info().Class == calls.Abort:
		return m.At(call).String()
	case call != nil:
		return " inside " + m.CallAt(call).String()
	case r.End.Kind == trace.Exited:
		return " without calling MPI_Finalize"
	}
	return ""
}

// laterEnds says what became of the other ranks.
func laterEnds(m *model.Model) []string {
	var ended []*trace.Rank
	for _, p := range m.Processes {
		if p.Rank != nil && p.End != nil && !p.Gone && !p.Finalized {
			ended = append(ended, p.Rank)
		}
	}
	groups := model.GroupBy(ended, func(r *trace.Rank) string { return model.HowEnded(r, 1).String() })
	var lines []string
	for _, group := range groups[:min(len(groups), 2)] {
		ranks := make([]int32, len(group))
		for i, r := range group {
			ranks[i] = r.Rank
		}
		line := fmt.Sprintf("afterwards %s %s", words.Ranks(ranks), model.HowEnded(group[0], len(ranks)))
		if !model.EndedItself(group[0]) {
			line += ", as launchers end the rest of a job"
		}
		lines = append(lines, line)
	}
	return lines
}

func exitAdvice(m *model.Model, r *trace.Rank) []string {
	output := fmt.Sprintf("Read the last output of rank %d: the other ranks' errors only follow from its end.", r.Rank)
	switch call := model.OpenCall(r); {
	case !m.Objection(r).IsZero():
		return []string{"Correct that call. The library's own message is in the job's error output."}
	case model.Aborts(r):
		return []string{output}
	case model.Crashed(r.End) && call != nil:
		return []string{"Check that call's buffers, counts and datatypes: a crash inside MPI mostly comes from them.", output}
	case model.Crashed(r.End):
		return []string{"Build with -g -fsanitize=address (Fortran: -fcheck=all), or open the core file in gdb.", output}
	case r.End.Kind == trace.Exited && len(m.FirstEnded) == m.Job.Size && r.End.Status == 0:
		return []string{"Call MPI_Finalize before the program ends."}
	case r.End.Kind == trace.Exited && call == nil:
		return []string{"Look for an exit, STOP or return after that call. To end the job from one rank, call MPI_Abort.", output}
	case r.End.Kind == trace.Exited:
		return []string{"The library's own message is in the job's error output.", output}
	case r.End.Signal != "" && r.End.Signal != "SIGKILL":
		return []string{"Find who sends " + r.End.Signal + ": a timer or a limit of the program, a user, or the batch system.", output}
	}
	return []string{fmt.Sprintf("dmesg -T | grep -i oom     on %s: the out-of-memory killer and memory limits end a rank this way",
		words.Shell(m.Job.Host(r.Rank).Name)), output}
}
