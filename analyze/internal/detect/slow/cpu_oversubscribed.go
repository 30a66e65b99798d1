package slow

import (
	"cmp"
	"math/big"
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/advice"
	"mpitrace/trace"
)

func lacksCore(r model.Runner) bool {
	return r.Starved() >= threshold.CompetingShare || r.Confined && r.Refused() >= threshold.BoundShare
}

func init() {
	detect.Register(detect.Detector{
		Name: "cpu-oversubscribed", Doc: "ranks were ready to run and had no core",
		Class: report.SlowHost, Certainty: report.Inferred, Run: cpuOversubscribed,
	})
}

// cpuOversubscribed finds ranks that were ready to run and had no core, because more ranks
// or threads wanted their cores than there are, or because something else had them.
func cpuOversubscribed(m *model.Model) []report.Finding {
	if m.Stalled {
		return nil // ranks that spin in a hang compete for nothing
	}
	var sharing, displaced []model.Runner
	var evidence []report.Statement
	spare := false
	var findings []report.Finding
	threads := crowdedThreads(m)
	if threads.Severity != "" {
		findings = append(findings, threads)
	}
	explained := func(r model.Runner) bool {
		_, threaded := slices.BinarySearch(threads.Culprits, r.Rank.Rank)
		return threaded || heldByQuota(r)
	}
	for _, machine := range m.Runners {
		rest := slices.DeleteFunc(slices.Clone(machine), explained)
		crowded := map[*trace.Rank]bool{}
		for _, crowd := range crowds(rest) {
			host, cores := m.Job.Host(crowd[0].Rank.Rank), model.CoreCount(crowd[0].CPUs)
			crowd = slices.DeleteFunc(crowd, func(r model.Runner) bool { crowded[r.Rank] = true; return !lacksCore(r) })
			spare = spare || host.Machine.CPUs >= len(machine)
			sharing = append(sharing, crowd...)
			evidence = append(evidence, crowdEvidence(m, crowd, cores, host))
		}
		for _, r := range rest {
			swaps := r.Paging() >= threshold.CompetingShare*r.Life // and so waits behind the kernel's reclaim
			if !crowded[r.Rank] && !swaps && r.Starved() >= threshold.DisplacedShare && r.Process.RunDelay.Seconds() >= threshold.DisplacedSeconds {
				displaced = append(displaced, r)
			}
		}
	}
	if len(sharing) > 0 {
		return withSavings(append(findings, sharedCores(m, sharing, evidence, spare)...))
	}
	return withSavings(append(findings, takenCores(m, displaced)...))
}

// crowds returns the groups of a machine's ranks that want more cores than their binding has.
// The binding of the first rank of each holds those of the others. Narrow bindings are tried first.
func crowds(machine []model.Runner) [][]model.Runner {
	byBinding := map[*big.Int][]model.Runner{}
	var bindings []*big.Int
	for _, r := range machine {
		if byBinding[r.CPUs] == nil && r.CPUs.Sign() > 0 && len(bindings) < maxBindings {
			bindings = append(bindings, r.CPUs)
		}
		byBinding[r.CPUs] = append(byBinding[r.CPUs], r)
	}
	slices.SortStableFunc(bindings, func(a, b *big.Int) int { return model.CoreCount(a) - model.CoreCount(b) })
	var found [][]model.Runner
	var outside big.Int
	for i, binding := range bindings {
		crowd, inner := slices.Clone(byBinding[binding]), []*big.Int{binding}
		for _, narrower := range bindings[:i] {
			if outside.AndNot(narrower, binding).Sign() == 0 {
				crowd, inner = append(crowd, byBinding[narrower]...), append(inner, narrower)
			}
		}
		if overloaded(crowd, model.CoreCount(binding)) {
			found = append(found, crowd)
			for _, b := range inner {
				delete(byBinding, b)
			}
		}
	}
	return found
}

const maxBindings = 2048

// overloaded reports whether ranks wanted more than their cores, and several went short. Ranks that
// mostly sleep can share a core at no cost.
func overloaded(crowd []model.Runner, cores int) bool {
	var demand float64
	short := 0
	for _, r := range crowd {
		if demand += r.Demand() / r.Life; lacksCore(r) {
			short++
		}
	}
	return len(crowd) > cores && short >= 2 && (crowd[0].Confined || short > cores || demand > threshold.Overload*float64(cores))
}

func runnerRanks(runners []model.Runner) []int32 {
	ranks := make([]int32, len(runners))
	for i, r := range runners {
		ranks[i] = r.Rank.Rank
	}
	return ranks
}

func crowdEvidence(m *model.Model, crowd []model.Runner, cores int, host *trace.Host) report.Statement {
	line := report.Say("%s share %s on %s", report.Ranks(runnerRanks(crowd)), report.Count(cores, "core"), report.Host(host.Name))
	if cores < host.Machine.CPUs {
		line = report.Say("%s, bound to CPU %s of its %d", line, crowd[0].Process.CPUs, host.Machine.CPUs)
	}
	return line
}

// starvation begins a finding about ranks that lacked a core. It has no Severity unless that cost
// real time: only the delay on the critical path does, or without history that of the mean rank.
func starvation(m *model.Model, runners []model.Runner) report.Finding {
	f := report.Finding{Kind: report.CPUOversubscribed, Culprits: runnerRanks(runners)}
	f.Hosts = m.HostsOf(f.Culprits)
	share, run := 0.0, longestLife(runners)
	for _, r := range runners {
		share += r.Starved() / float64(len(runners))
	}
	f.SecondsSaved = share * run
	if hasCriticalPath(m) {
		f.SecondsSaved = 0
		for _, r := range runners {
			f.SecondsSaved += r.Refused() * criticalDemand(m, r)
		}
	}
	if threshold.WorthWarning(f.SecondsSaved, run, threshold.Scheduling) {
		f.Severity = report.Warning
	}
	f.Evidence = []report.Statement{report.Say("%s ready to run and had no core for %s of the time (%s)",
		report.Subject(f.Culprits, "was", "were"), report.Share{Part: share, Whole: 1}, report.Seconds(share*run))}
	return f
}

func sharedCores(m *model.Model, runners []model.Runner, evidence []report.Statement, spare bool) []report.Finding {
	f := starvation(m, runners)
	if f.Severity == "" && !spare {
		return nil
	}
	f.Severity = cmp.Or(f.Severity, report.Note)
	f.Evidence = append(f.Evidence, evidence[:min(len(evidence), 3)]...)
	setup := m.Job.Setup(f.Culprits[0])
	if spare {
		f.Summary = report.Say("%s compete for the cores that they are bound to, though the host has enough for all.", report.Ranks(f.Culprits))
		f.Advice = append(report.Texts(advice.For(launcherOf(m, f.Culprits[0]), advice.BindToCores)),
			report.Text("If the launcher binds them well, look for what rebinds them later: taskset, OpenMP or another runtime."),
			report.Text("Under a batch system, ask for a core for each rank."))
	} else {
		f.Summary = report.Say("%s compete for cores: there are more ranks than cores.", report.Ranks(f.Culprits))
		f.Advice = append([]report.Statement{report.Text("Start no more ranks on a host than it has cores.")}, report.Texts(advice.For(setup, advice.YieldWhenIdle))...)
	}
	return []report.Finding{f}
}
