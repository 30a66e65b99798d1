package misuse

import (
	"cmp"
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "broken-rule", Doc: "a rank saw a call break a rule of the standard",
		Class: report.Misuse, Certainty: report.Proven, Run: brokenRules,
	})
}

// rule says how to report the breaches that bear its name.
type rule struct {
	name     string
	kind     report.Kind
	severity report.Severity
	// section is a title in the MPI standard, and demands what that asks for.
	section, demands string
	// says goes on from "MPI_Send on rank 0".
	says func(breach) report.Statement
	// other introduces the other call, as in "the request began".
	other  string
	advice string
	// adjust, if set, may change the finding, or drop it by returning false.
	adjust func(breach, *report.Finding) bool
}

var rules = map[string]rule{}

// addRules is called from the init function of the file that has the rules.
func addRules(added ...rule) {
	for _, r := range added {
		if _, taken := rules[r.name]; taken {
			panic("two rules are named " + r.name)
		}
		rules[r.name] = r
	}
}

// breach is the first breach of a rule on one line, with the Count of all.
type breach struct {
	trace.Breach
	m     *model.Model
	rank  int32
	ranks []int32 // all that broke it there
}

func brokenRules(m *model.Model) (findings []report.Finding) {
	var all []breach
	for r := range m.Job.Ranks {
		for _, b := range r.Breaches {
			if _, known := rules[b.Rule]; known { // a later release may have more
				all = append(all, breach{Breach: b, m: m, rank: r.Rank})
			}
		}
	}
	type fault struct {
		rule     string
		function calls.Func
		line     string
	}
	faultOf := func(b breach) fault { return fault{b.Rule, b.Call.Func, m.At(b.Call).String()} }
	for _, group := range model.GroupBy(all, faultOf) {
		first := group[0]
		first.Count = 0
		for _, b := range group {
			first.ranks, first.Count = append(first.ranks, b.rank), first.Count+b.Count
		}
		r := rules[first.Rule]
		if f := findingOf(m, r, first); r.adjust == nil || r.adjust(first, &f) {
			findings = append(findings, f)
		}
	}
	shown := map[[2]string]int{}
	return slices.DeleteFunc(findings, func(f report.Finding) bool {
		sort := [2]string{string(f.Kind), string(f.Severity)}
		shown[sort]++
		return shown[sort] > detect.MostLines && f.Class != report.BrokenRule
	})
}

// findingOf tells of a breach with both of its sides, the rule and the advice. It does not adjust.
func findingOf(m *model.Model, r rule, b breach) report.Finding {
	b.m, b.ranks = m, report.RankSet(append(slices.Clip(b.ranks), b.rank))
	f := report.Finding{Kind: r.kind, Severity: r.severity, Culprits: b.ranks, Advice: []report.Statement{report.Text(r.advice)}}
	detect.SetSignature(m, &f, b.Call)
	fault := report.Say("%s on %s %s%s", b.Call.Func, report.Ranks(b.ranks), r.says(b), m.At(b.Call))
	f.Summary = report.Say("%s.", fault)
	call := report.Say("%s called %s", report.Rank(b.rank), m.CallAt(b.Call))
	if m.Job.Comm(b.Call.Comm) != nil {
		call = report.Say("%s on %s", call, m.Comm(b.Call.Comm))
	}
	if b.Count > uint64(len(b.ranks)) {
		call = report.Say("%s; the fault was seen %d times in all", call, b.Count)
	}
	f.Evidence = []report.Statement{call}
	if b.Other != nil {
		f.Evidence = append(f.Evidence, report.Say("%s: %s", report.Text(cmp.Or(r.other, "the other side")), m.CallAt(b.Other)))
	}
	f.Evidence = append(f.Evidence, report.Cite(r.section, r.demands))
	if r.severity == report.Error && !m.Completed {
		claimFailure(m, &f, b, fault)
	}
	return f
}

// claimFailure makes a breach the cause of a hang if that very call is stuck. Otherwise it is only
// a suspect, which the finding about a death or another hang mentions.
func claimFailure(m *model.Model, f *report.Finding, b breach, fault report.Statement) {
	stuck := m.Graph.Select(func(w *waitfor.Wait) bool {
		if !m.Stalled || !w.Firm || w.Call == nil || !slices.Contains(b.ranks, w.Rank) {
			return false
		}
		operation := model.OperationOf(w)
		return w.Call.SameLine(b.Call) || operation != nil && operation.SameLine(b.Call)
	})
	if len(stuck) > 0 {
		f.Class = report.BrokenRule
		detect.Blame(m, f, b.ranks, m.Graph.Behind(stuck))
		return
	}
	f.Class, f.Certainty, f.BesideError = report.EarlierFault, report.Suspected, report.KeptAsNote
	f.Hint = report.Say("perhaps the reason: %s", fault)
}
