package misuse

import (
	"slices"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

func init() {
	for name := range model.ArgumentRules {
		addRules(rule{
			name: name, kind: report.InvalidArgument, severity: report.Error, adjust: invalidArgument,
			says: func(b breach) report.Statement {
				return report.Say("is erroneous, as %s,", b.m.AsForbidden(b.Breach).Reason())
			},
		})
	}
}

// invalidArgument words the finding, or leaves it to that of the death or the error that the call ended in.
func invalidArgument(b breach, f *report.Finding) bool {
	m, wrong := b.m, b.m.AsForbidden(b.Breach)
	if !slices.ContainsFunc(b.ranks, func(rank int32) bool { return !wasRejected(m, m.Job.Rank(rank), b.Call) }) {
		return false
	}
	if len(m.FirstEnded) > 0 {
		if fatal := m.FatalArgument(m.Job.Rank(m.FirstEnded[0])); fatal != nil && fatal.Rule == b.Rule && m.SameCall(fatal.Call, b.Call) {
			return false
		}
	}
	fault := report.Say("%s on %s%s is erroneous: %s", b.Call.Func, report.Ranks(f.Culprits), m.At(b.Call), wrong.Reason())
	if f.Summary = report.Say("%s.", fault); !f.Hint.IsZero() {
		f.Hint = report.Say("perhaps the reason: %s", fault)
	}
	f.Evidence = slices.Concat(f.Evidence[:1], wrong.Grounds())
	f.Advice = []report.Statement{report.Text(wrong.Advice)}
	if library := m.LibraryOf(b.Call); library != "" {
		f.Advice = append(f.Advice, report.Say("%s made this call: check what the program passes to it, and else tell its maintainers.", library))
	}
	return true
}

func wasRejected(m *model.Model, r *trace.Rank, call *trace.Signature) bool {
	return slices.ContainsFunc(rejectedOf(m, r), func(rejected trace.Rejected) bool { return m.SameCall(rejected.Call, call) })
}
