package hang

import (
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "deadlock", Doc: "ranks wait for each other",
		Class: report.Cycle, Certainty: report.Proven, Run: deadlocks,
	})
}

// deadlocks reports the ranks that wait for each other. Those whose messages narrowly miss their
// receives come first, as a finding of their own.
func deadlocks(m *model.Model) []report.Finding {
	var missed, inCycles []*waitfor.Wait
	var misses []nearMiss
	var knots []waitfor.Knot
	heldUp := behindEndOrDisagreement(m)
	for _, knot := range m.Graph.Knots(func(rank int32) bool { return !heldUp[rank] }) {
		if found := nearMisses(m, knot.Waits); len(found) > 0 {
			misses, missed = append(misses, found...), append(missed, knot.Waits...)
		} else {
			knots, inCycles = append(knots, knot), append(inCycles, knot.Waits...)
		}
	}
	var findings []report.Finding
	if len(misses) > 0 {
		findings = append(findings, nearMissFinding(m, misses, missed))
	}
	if len(knots) > 0 {
		findings = append(findings, deadlock(m, knots, inCycles))
	}
	return findings
}

// cycleFinding is a finding in the making, about the threads of some knots.
type cycleFinding struct {
	report.Finding
	waits []*waitfor.Wait
	start *waitfor.Wait // where the story of the cycle begins
	odd   side          // the ranks in another collective than most, if there are such
}

func deadlock(m *model.Model, knots []waitfor.Knot, waits []*waitfor.Wait) report.Finding {
	f := cycleFinding{Finding: report.Finding{Kind: report.Deadlock}, waits: waits}
	for _, read := range []func(*model.Model, *cycleFinding) bool{heldLock, probeRace, wildcardRace, oddCollective, skippedTransfer, plainCycle} {
		if read(m, &f) {
			break
		}
	}
	if library := m.LibraryOf(f.start.Call); library != "" {
		f.Advice = []report.Statement{everyRankMustCall(sideOf(m, nil, f.start.Call)),
			report.Say("Finish the program's own transfers before it calls %s, or make them non-blocking.", library)}
	}
	knot := knots[slices.IndexFunc(knots, func(k waitfor.Knot) bool { return slices.Contains(k.Waits, f.start) })]
	cycle := m.Graph.Cycle(knot, f.start)
	lines := cycleLines(m, cycle)
	if len(cycle) == 1 { // a wildcard also waits for its own rank, which hides the other senders
		lines = append(lines, m.WaitLines(model.Those(knot.Waits, func(w *waitfor.Wait) bool { return w != f.start }), 2)...)
	}
	f.Evidence = slices.Concat(lines, f.Evidence, messageHints(m, cycle), blockedThreads(m, cycle))
	if len(knots) > 1 {
		f.Evidence = append(f.Evidence, report.Say("that is one of %s separate cycles", report.Number(len(knots))))
	}
	if slices.ContainsFunc(knot.Waits, func(w *waitfor.Wait) bool { return w.Polls }) {
		f.Evidence = append(f.Evidence, report.Text("a polling loop is taken to wait, as nothing else has moved; one with a time limit may yet give up"))
	}
	blameStuck(m, &f.Finding, f.Culprits, waits)
	detect.SetCall(m, &f.Finding, f.start)
	if f.odd.occasion != nil {
		adviseOnSides(m, &f.Finding, f.odd, sideOf(m, []int32{f.start.Rank}, f.start.Call))
	}
	return f.Finding
}

func cycleLines(m *model.Model, cycle []*waitfor.Wait) []report.Statement {
	var lines []report.Statement
	for i, w := range cycle[:min(len(cycle), detect.MostLines)] {
		next := cycle[(i+1)%len(cycle)].Rank
		need, whom := model.NeedOf(w, next), report.Rank(next)
		if need.Reason == waitfor.AnyMessage {
			whom = report.Rank(trace.AnySource)
		}
		lines = append(lines, report.Say("%s waits for %s %s", report.Rank(w.Rank), whom, m.WaitingIn(w, need)))
	}
	if len(cycle) > detect.MostLines {
		lines = append(lines, report.Say("and so on, around a cycle of %s", report.Count(len(cycle), "rank")))
	}
	return lines
}

// blockedThreads names a thread of the program's own that is held up within a rank of a cycle.
func blockedThreads(m *model.Model, cycle []*waitfor.Wait) []report.Statement {
	for _, w := range cycle[:min(len(cycle), detect.MostLines)] {
		for _, task := range m.Job.Rank(w.Rank).Process.Tasks {
			if site := m.Site(m.OwnFrame(task.Stack)); task.Activity == trace.AwaitingThread && site.Site != nil && site.Line > 0 {
				return []report.Statement{report.Say("another thread of %s waits for a mutex or a thread, at %s", report.Rank(w.Rank), site)}
			}
		}
	}
	return nil
}
