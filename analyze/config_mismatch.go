package analyze

import (
	"cmp"
	"fmt"
	"slices"

	"mpitrace/analyze/internal/model/facts"
	"mpitrace/internal/present/advice"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// configMismatch groups ranks by library, settings and hardware. A difference among ranks that hang
// in matching calls, with no other cause in sight, leads the report. Any other is a note.
func configMismatch(m *model) []Finding {
	if len(m.stuck) > 0 && !m.explained() && len(networkLoss(m)) == 0 {
		involved := m.involvedInStuck()
		if d := facts.Divide(m.job, func(rank int32) bool { return involved[rank] }); d.Weight >= facts.Suspect {
			return []Finding{m.mismatchThatHangs(d)}
		}
		if len(m.report.MissingRanks) == 0 {
			m.ruledOut = append(m.ruledOut, "these ranks agree in library, CPU, NIC and the MPI settings in their environments that bear on communication")
		}
	}
	d := facts.Divide(m.job, func(int32) bool { return true })
	if d.Weight < facts.Local {
		return nil
	}
	f := Finding{Kind: ConfigMismatch, Severity: Note, Summary: "ranks differ in " + words.List(d.Names) + "."}
	f.Evidence, f.Hosts = describeGroups(d)
	if m.completed {
		f.Summary += " The job completed all the same."
	}
	return []Finding{f}
}

// involvedInStuck marks the ranks that a stuck call may talk to.
func (m *model) involvedInStuck() []bool {
	involved, seen := make([]bool, m.job.Size), map[*trace.Comm]bool{}
	mark := func(rank int32) bool {
		if rank >= 0 && int(rank) < len(involved) {
			involved[rank] = true
		}
		return true
	}
	for _, s := range m.stuck {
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
func describeGroups(d facts.Division) (lines, suspects []string) {
	const mostGroups = 6
	for _, group := range d.Groups[:min(len(d.Groups), mostGroups)] {
		phrases := make([]string, len(d.Names))
		for n, name := range d.Names {
			phrases[n] = group.Facts.Phrase(name)
		}
		lines = append(lines, fmt.Sprintf("%s (%s): %s", words.List(group.Hosts), words.Ranks(group.Ranks), words.List(phrases)))
	}
	if more := len(d.Groups) - mostGroups; more > 0 {
		lines = append(lines, "and "+words.Count(more, "more group"))
	}
	for _, group := range d.Groups[1:] {
		suspects = append(suspects, group.Hosts...)
	}
	return lines, facts.Distinct(suspects)
}

func (m *model) mismatchThatHangs(d facts.Division) Finding {
	f := m.stuckFinding(ConfigMismatch, "not certain. The suspect is that the hosts differ in "+words.List(d.Names)+".")
	f.Evidence, f.Hosts = describeGroups(d)
	seen := "the calls match, and no network fault was seen"
	if slices.ContainsFunc(m.stuck, func(s stuckCall) bool { return s.Unverified }) {
		seen = "no fault was seen, but the trace can't show that all their partners have arrived"
	} else if d.Weight == facts.Decisive {
		f.Summary = "probably the set-up: ranks that must agree differ in " + words.List(d.Names) + "."
		for _, group := range d.Groups[1:] {
			f.Culprits = append(f.Culprits, group.Ranks...)
		}
	}
	slices.Sort(f.Culprits)
	f.Waiting = slices.DeleteFunc(f.Waiting, func(rank int32) bool {
		_, odd := slices.BinarySearch(f.Culprits, rank)
		return odd
	})
	byCall := map[string][]int32{}
	for _, s := range m.stuck {
		byCall[s.Call.Func.String()] = append(byCall[s.Call.Func.String()], s.Rank)
	}
	var places []string
	for call, ranks := range byCall {
		places = append(places, words.Ranks(ranks)+" in "+call)
	}
	slices.Sort(places)
	f.Evidence = append(f.Evidence, "stuck: "+words.List(places)+"; "+seen)
	f.Advice = mismatchAdvice(d, m.job.Setup(m.stuck[0].Rank).Library)
	return f
}

func mismatchAdvice(d facts.Division, library string) []string {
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
		lines = append(lines, advice.For(library, advice.SameSettings, assignments...)...)
	}
	if slices.Contains(d.Names, facts.CPU) {
		lines = append(lines, advice.For(library, advice.SameTuning)...)
	}
	if d.Weight == facts.Suspect {
		lines = append(lines, "run on the hosts of one group alone: if the hang goes, the mix is the cause")
		lines = append(lines, advice.For(library, advice.ShowSettings)...)
	}
	return lines
}
