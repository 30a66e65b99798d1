package hang

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/facts"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/advice"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "config-mismatch", Doc: "ranks differ in library, settings or hardware",
		Class: report.Setup, Certainty: report.Suspected, Run: configMismatch,
	})
}

// configMismatch groups ranks by library, settings and hardware. A difference among ranks that hang
// in matching calls is a suspect. Any other is a note.
func configMismatch(m *model.Model) []report.Finding {
	return append(setupOfStuckRanks(m), setupOfAllRanks(m)...)
}

func setupOfStuckRanks(m *model.Model) []report.Finding {
	if len(m.Stuck) == 0 || len(m.LossyRoutes()) > 0 {
		return nil
	}
	involved := involvedInStuck(m)
	d := facts.Divide(m.Job, func(rank int32) bool { return involved[rank] })
	worked := d.Weight >= facts.Suspect && !slices.ContainsFunc(m.Stuck, func(s model.StuckCall) bool { return !completedBefore(m, s) })
	switch {
	case worked:
		return []report.Finding{detect.RuledOut(report.Setup,
			report.Say("these ranks differ in %s, but the same calls had completed before with that difference", differences(d)))}
	case d.Weight >= facts.Suspect:
		return []report.Finding{mismatchThatHangs(m, d)}
	case len(m.MissingRanks) > 0:
		return nil
	}
	return []report.Finding{detect.RuledOut(report.Setup,
		report.Text("these ranks agree in library, CPU, NIC and the MPI settings in their environments that must agree"))}
}

// completedBefore reports whether a rank had got through its stuck call, at that line and size, so
// often that ranks which chose different protocols for it would have stopped sooner.
func completedBefore(m *model.Model, s model.StuckCall) bool {
	often := func(call *trace.Signature, same func(trace.Total) bool) bool {
		return slices.ContainsFunc(m.Job.Rank(s.Rank).Ledger.Totals, func(t trace.Total) bool {
			return t.Func == call.Func && t.Site == call.Site && t.Calls-t.Polls >= threshold.ProvenCalls && same(t)
		})
	}
	size := uint64(max(s.Origin.Bytes, 0))
	return often(s.Call, func(trace.Total) bool { return true }) && often(s.Origin, func(t trace.Total) bool {
		return (t.Comm == s.Origin.Comm || t.Comm == 0) && int(t.SizeClass) == bits.Len64(size)
	})
}

func setupOfAllRanks(m *model.Model) []report.Finding {
	d := facts.Divide(m.Job, func(int32) bool { return true })
	if d.Weight < facts.Local {
		return nil
	}
	f := report.Finding{Kind: report.ConfigMismatch, Severity: report.Note, Summary: report.Say("ranks differ in %s.", differences(d))}
	f.Claim = report.Claim{Class: report.Circumstance, Certainty: report.Proven, YieldsTo: []report.Kind{report.ConfigMismatch}}
	f.Evidence, f.Hosts = describeGroups(d)
	if m.Completed {
		f.Summary = f.Summary.Then(report.Text(" The job completed all the same."))
	}
	return []report.Finding{f}
}

// involvedInStuck marks the ranks that a stuck call may talk to.
func involvedInStuck(m *model.Model) []bool {
	involved, seen := make([]bool, m.Job.Size), map[*trace.Comm]bool{}
	mark := func(rank int32) bool {
		if rank >= 0 && int(rank) < len(involved) {
			involved[rank] = true
		}
		return true
	}
	for _, s := range m.Stuck {
		mark(s.Rank)
		slices.Values(s.Peers)(mark)
		for _, comm := range s.Comms {
			if !seen[comm] {
				seen[comm] = true
				comm.Members.All(mark)
				comm.Remote.All(mark)
			}
		}
	}
	return involved
}

// describeGroups has a line for each group with just what differs, and suspects all but the usual group.
func describeGroups(d facts.Division) (lines []report.Statement, suspects []string) {
	const mostGroups = 6
	for _, group := range d.Groups[:min(len(d.Groups), mostGroups)] {
		phrases := make([]string, len(d.Names))
		for n, name := range d.Names {
			phrases[n] = group.Facts.Phrase(name)
		}
		who := report.Say("%s", report.Hosts(group.Hosts))
		if len(group.Ranks) > 0 {
			who = report.Say("%s (%s)", who, report.Ranks(group.Ranks))
		}
		lines = append(lines, report.Say("%s: %s", who, report.List(report.Texts(phrases))))
	}
	if more := len(d.Groups) - mostGroups; more > 0 {
		lines = append(lines, report.Say("and %s", report.Count(more, "more group")))
	}
	for _, group := range d.Groups[1:] {
		suspects = append(suspects, group.Hosts...)
	}
	return lines, facts.Distinct(suspects)
}

func mismatchThatHangs(m *model.Model, d facts.Division) report.Finding {
	f := detect.StuckFinding(m, report.ConfigMismatch, report.Say("not certain. The suspect is that the hosts differ in %s.", differences(d)))
	f.Evidence, f.Hosts = describeGroups(d)
	seen := "the calls match, and what can be seen of the network does not explain it"
	if slices.ContainsFunc(m.Stuck, func(s model.StuckCall) bool { return s.Unverified }) {
		seen = "the trace can't show that all their partners have arrived"
	} else if d.Weight == facts.Decisive {
		f.Summary = report.Say("probably the set-up: ranks that must agree differ in %s.", differences(d))
		for _, group := range d.Groups[1:] {
			f.Culprits = append(f.Culprits, group.Ranks...)
		}
	}
	slices.Sort(f.Culprits)
	f.Waiting = slices.DeleteFunc(f.Waiting, func(rank int32) bool {
		_, odd := slices.BinarySearch(f.Culprits, rank)
		return odd
	})
	f.Evidence = append(f.Evidence, report.Say("stuck: %s; %s", stuckByCall(m), seen))
	f.Advice = report.Texts(mismatchAdvice(m, d, *m.Job.Setup(m.Stuck[0].Rank)))
	return f
}

func mismatchAdvice(m *model.Model, d facts.Division, common trace.Setup) []string {
	common.Settings = commonSettings(m)
	var lines []string
	if slices.Contains(d.Names, facts.Library) || slices.Contains(d.Names, facts.LibraryPath) {
		lines = append(lines, "load the same MPI library on every host: check modules, LD_LIBRARY_PATH and the hosts' login files")
	}
	if settings := slices.DeleteFunc(slices.Clone(d.Names), func(name string) bool { return !facts.IsSetting(name) }); len(settings) > 0 {
		assignments := make([]string, len(settings))
		for i, name := range settings {
			value := ""
			for _, group := range d.Groups {
				value = cmp.Or(value, group.Facts[name])
			}
			assignments[i] = words.Shell(name + "=" + value)
		}
		lines = append(lines, "give every host the same settings: remove them from the hosts' login files, or pass them to all")
		lines = append(lines, advice.For(&common, advice.SameSettings, assignments...)...)
	}
	if slices.Contains(d.Names, facts.CPU) {
		lines = append(lines, advice.For(&common, advice.SameTuning)...)
	}
	if d.Weight == facts.Suspect {
		lines = append(lines, "run on the hosts of one group alone: if the hang goes, the mix is the cause")
		lines = append(lines, advice.For(&common, advice.ShowSettings)...)
	}
	return lines
}

// commonSettings returns those that all ranks have alike.
func commonSettings(m *model.Model) (common map[string]string) {
	first := true
	for _, h := range m.Job.Hosts {
		for _, setup := range h.Setups {
			if first {
				common, first = maps.Clone(setup.Settings), false
			}
			maps.DeleteFunc(common, func(name, value string) bool { return setup.Settings[name] != value })
		}
	}
	return common
}

func differences(d facts.Division) report.List { return report.Texts(d.Names) }

// stuckByCall reads "rank 2 in MPI_Init and ranks 0-1 in MPI_Barrier".
func stuckByCall(m *model.Model) report.List {
	byCall := map[calls.Func][]int32{}
	for _, s := range m.Stuck {
		byCall[s.Call.Func] = append(byCall[s.Call.Func], s.Rank)
	}
	var list report.List
	for call, ranks := range byCall {
		list = append(list, report.Say("%s in %s", report.Ranks(ranks), call))
	}
	slices.SortFunc(list, func(a, b report.Statement) int { return cmp.Compare(a.String(), b.String()) })
	return list
}
