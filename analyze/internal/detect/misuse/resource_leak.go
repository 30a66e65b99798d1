package misuse

import (
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "resource-leak", Doc: "handles are made and never freed",
		Class: report.Misuse, Certainty: report.Proven, Run: resourceLeaks,
	})
}

// resourceLeaks has one finding for a line: that the library ran out, that its handles grow, or that some were left.
func resourceLeaks(m *model.Model) []report.Finding {
	var all []*holding
	var last *exhaustion
	for r := range m.Job.Ranks {
		held := holdingsOf(m, r)
		all = append(all, held...)
		if last == nil {
			last = exhaustionOf(m, r, held)
		}
	}
	slices.SortStableFunc(all, mostFirst)
	var deaths, warnings, notes []report.Finding
	for _, line := range model.GroupBy(all, func(h *holding) handleLine { return h.line }) {
		leaking := slices.DeleteFunc(slices.Clone(line), func(h *holding) bool { return !h.leaks(m) })
		switch {
		case last != nil && last.most.line == line[0].line:
			deaths = append(deaths, last.finding(m, line))
		case line[0].kind == trace.WindowHandle && slices.ContainsFunc(line, func(h *holding) bool { return diedFinalizing(m, h.rank) }):
			deaths = append(deaths, windowsAtDeath(m, line))
		case len(leaking) > 0:
			warnings = append(warnings, growingHandles(m, leaking))
		case m.Completed && line[0].rank.Finalized && isUsers(m, line[0].call):
			notes = append(notes, leftHandles(m, line))
		}
	}
	findings := slices.Concat(deaths, warnings, notes)
	return findings[:min(len(findings), detect.MostLines)]
}

// isUsers reports whether the user wrote the call. The few handles that a library keeps are its own affair.
func isUsers(m *model.Model, call *trace.Signature) bool {
	return m.FramesOfCall(call).User() != nil && m.LibraryOf(call) == ""
}

func growingHandles(m *model.Model, line []*holding) report.Finding {
	most := line[0]
	f := leakFinding(m, report.Warning, line)
	f.Certainty, f.BesideError = report.Inferred, report.KeptAsNote
	f.Summary = report.Say("%s from %s are never %s: their number grew steadily to the end, in %s.",
		most.count(), m.CallAt(most.call), handleRules[most.kind].freed, report.Ranks(f.Culprits))
	if !most.rank.Finalized {
		f.Summary = report.Say("%s from %s are not %s yet: their number grows steadily in %s, by %s a minute.",
			most.count(), m.CallAt(most.call), handleRules[most.kind].freed, report.Ranks(f.Culprits), report.Number(uint64(float64(most.growing)/most.span.Minutes())))
		f.Hint = report.Say("by then %s", most.describe(m))
	}
	if slices.Contains(contextKinds, most.kind) {
		f.Evidence = append(f.Evidence, report.Text("libraries have a limited number: MPICH has about 2,000 for communicators, windows and files together"))
	}
	return f
}

func leftHandles(m *model.Model, line []*holding) report.Finding {
	most := line[0]
	f := leakFinding(m, report.Note, line)
	f.BesideError = report.Dropped
	f.Summary = report.Say("%s from %s %s never %s, in %s.",
		most.count(), m.CallAt(most.call), words.Agree(most.live, "was", "were"), handleRules[most.kind].freed, report.Ranks(f.Culprits))
	return f
}

// leakFinding has all but the summary. The first of the holdings is the largest.
func leakFinding(m *model.Model, severity report.Severity, line []*holding) report.Finding {
	most, rule := line[0], handleRules[line[0].kind]
	f := report.Finding{
		Kind: report.ResourceLeak, Severity: severity,
		Evidence: []report.Statement{
			most.describe(m),
			report.Cite(rule.section, "the library keeps each "+string(most.kind)+" until "+rule.call),
		},
		Advice: []report.Statement{report.Say("Call %s on each %s when done with it, or make one and reuse it.", rule.call, string(most.kind))},
	}
	for _, h := range line {
		f.Culprits = append(f.Culprits, h.rank.Rank)
	}
	f.Culprits = report.RankSet(f.Culprits)
	detect.SetSignature(m, &f, most.call)
	user := m.FramesOfCall(most.call).User()
	switch library := m.LibraryOf(most.call); {
	case library != "":
		f.Advice = []report.Statement{report.Say(
			"Destroy or close each object of %s that this line makes, or make one and reuse it. If the program does, tell the maintainers of %s.", library, library)}
	case most.kind == openRequest:
		f.Advice = []report.Statement{report.Text("Complete each request with MPI_Wait or a successful MPI_Test.")}
	case user != nil && user.Python:
		f.Advice = []report.Statement{report.Say("Call Free() on each %s when done with it (Close() on a file): Python's garbage collection does not.", string(most.kind))}
	}
	return f
}

func (h *holding) count() report.Statement {
	return report.Say("%s", report.Count(h.live, string(h.kind)))
}

func (h *holding) describe(m *model.Model) report.Statement {
	if h.rank.Finalized {
		return report.Say("%s ended MPI with %s made by %s", report.Rank(h.rank.Rank), h.count(), m.CallAt(h.call))
	}
	return report.Say("%s held %s made by %s", report.Rank(h.rank.Rank), h.count(), m.CallAt(h.call))
}
