package misuse

import (
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/history"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: string(report.MessageRace), Doc: "a wildcard receive could have met another sender",
		Class: report.Misuse, Certainty: report.Proven, NeedsHistory: true, Run: messageRaces,
	})
}

// messageRaces makes one note of all races. The standard allows them, and a manager of workers lives on them.
// A race that stops the job is found among the hangs.
func messageRaces(m *model.Model) []report.Finding {
	races := slices.DeleteFunc(slices.Clone(m.History.Races), func(r history.Race) bool { return m.LibraryOf(r.Wildcard) != "" })
	if len(races) == 0 {
		return nil
	}
	lines := model.GroupBy(races, func(r history.Race) trace.LineKey { return m.Line(r.Wildcard.Site) })
	first := lines[0][0]
	f := report.Finding{
		Kind: report.MessageRace, Severity: report.Note,
		Advice: []report.Statement{report.Text("If the order matters, name the source or use a tag for each sender. The standard's \"Semantics of Point-to-Point Communication\" orders only the messages of one sender.")},
	}
	f.YieldsTo = []report.Kind{report.MessageRace}
	f.Summary = report.Say("which sender the wildcard %s meets depends on timing.", m.CallAt(first.Wildcard))
	sendOf := func(s history.Sender) report.Statement {
		if s.Func == 0 {
			return report.Say("a send of %s", report.Rank(s.Rank))
		}
		return report.Say("%s of %s", m.CallAt(&trace.Signature{Func: s.Func, Site: s.Site}), report.Rank(s.Rank))
	}
	for i, line := range lines[:min(len(lines), detect.MostLines)] {
		r, which := line[0], report.Text("it")
		if i > 0 {
			which = report.Say("%s too", m.CallAt(r.Wildcard))
		}
		f.Evidence = append(f.Evidence, report.Say("on %s, %s met %s, and could have met %s", report.Rank(r.Rank), which, sendOf(r.Taken), sendOf(r.Rival)))
	}
	for _, r := range races {
		f.Culprits = append(f.Culprits, r.Rank)
		if f.Hint.IsZero() && slices.Contains(m.FirstEnded, r.Rank) && failedAfter(m.Job.Rank(r.Rank), r.Wildcard) {
			f.Hint = report.Say("perhaps the reason: its wildcard %s met %s, and could have met %s", m.CallAt(r.Wildcard), sendOf(r.Taken), sendOf(r.Rival))
		}
	}
	detect.SetSignature(m, &f, first.Wildcard)
	return []report.Finding{f}
}

// failedAfter reports whether a rank ended itself right after a wildcard, as by an assertion on what arrived.
func failedAfter(r *trace.Rank, wildcard *trace.Signature) bool {
	last := model.LastCall(r)
	return model.EndedItself(r) && last != nil && last.SameLine(wildcard)
}
