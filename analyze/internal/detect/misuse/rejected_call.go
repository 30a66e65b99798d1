// Package misuse has the detectors of wrong uses of MPI that the job got away with.
package misuse

import (
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "rejected-call", Doc: "a call returned an error",
		Class: report.Misuse, Certainty: report.Proven, Run: rejectedCalls,
	})
	addRules(rule{
		name: model.ReturnedError, kind: report.RejectedCall, severity: report.Note,
		says:   func(breach) report.Statement { return report.Text("failed") },
		adjust: func(breach, *report.Finding) bool { return false }, // rejectedOf reads these
	})
}

// rejectedOf returns the calls that returned an error to a rank. Of those that leave no event, it has
// the ones with a forbidden argument.
func rejectedOf(m *model.Model, r *trace.Rank) []trace.Rejected {
	all := slices.Clip(r.Ledger.Rejected)
	for _, b := range r.Breaches {
		if b.Rule == model.ReturnedError && m.ForbiddenIn(r, b.Call) != nil {
			all = append(all, trace.Rejected{Call: b.Call, Result: int32(b.Values[0])})
		}
	}
	return all
}

// rejectedCalls reports calls that returned an error. A program may expect one, as when it tries
// to open a file, so it is a warning only if the job then failed or the arguments are wrong.
func rejectedCalls(m *model.Model) []report.Finding {
	type line struct {
		function calls.Func
		site     trace.SiteID
	}
	var findings []report.Finding
	var firsts []trace.Rejected
	index := map[line]int{}
	for r := range m.Job.Ranks {
		for _, rejected := range rejectedOf(m, r) {
			l := line{rejected.Call.Func, rejected.Call.Site}
			if _, ok := index[l]; !ok {
				index[l] = len(findings)
				findings, firsts = append(findings, report.Finding{Kind: report.RejectedCall, Severity: report.Note}), append(firsts, rejected)
			}
			findings[index[l]].Culprits = append(findings[index[l]].Culprits, r.Rank)
		}
	}
	findings = findings[:min(len(findings), detect.MostLines)]
	for i := range findings {
		f, call := &findings[i], firsts[i].Call
		detect.SetSignature(m, f, call)
		rejection := report.Say("%s returned an error to %s%s", call.Func, report.Ranks(f.Culprits), m.At(call))
		f.Summary, f.Hint = report.Say("%s.", rejection), report.Say("perhaps the reason: earlier, %s", rejection)
		f.Evidence = []report.Statement{report.Say("%s: %s returned error code %d", report.Rank(f.Culprits[0]), m.InFull(call), firsts[i].Result)}
		f.Advice = []report.Statement{report.Text("Check that the program handles the error. MPI_Error_string spells out the code.")}
		wrong := m.WrongArgument(call)
		if forbidden := m.ForbiddenIn(m.Job.Rank(f.Culprits[0]), call); forbidden != nil {
			wrong = forbidden.Reason()
			f.Summary, f.Hint = report.Say("%s: %s.", rejection, wrong), report.Say("%s: %s", f.Hint, wrong)
			f.Evidence = append(f.Evidence, forbidden.Grounds()...)
			f.Advice = slices.Insert(f.Advice, 0, report.Text(forbidden.Advice))
		} else if !wrong.IsZero() {
			f.Evidence = append(f.Evidence, wrong)
		}
		if !wrong.IsZero() || !m.Completed && !m.Live {
			f.Severity = report.Warning
		}
		if library := m.LibraryOf(call); library != "" {
			f.Advice = []report.Statement{report.Say("Look for an error message of %s, which made this call, and check what its functions return.", library)}
			if call.Func.Info().Class == calls.Collective {
				f.Hint = report.Say("%s; a collective of %s can fail when ranks call it out of step, as after an early return on one", f.Hint, library)
			}
			f.YieldsTo = []report.Kind{report.CollectiveMismatch}
		}
	}
	return findings
}
