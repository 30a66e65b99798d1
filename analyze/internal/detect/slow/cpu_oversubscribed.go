package slow

import (
	"cmp"
	"fmt"
	"math/big"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/history"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/advice"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

const (
	// A rank competes for a core if it lacked one for this share of its life.
	competing = 0.15
	// Where it is bound to a crowded core, so much of the time in which it wanted one is enough.
	pinnedDown = 0.25
	// Without other ranks to explain it, a lack of cores must be plainer, since every host has some noise.
	crowdedOut, crowdedOutSeconds = 0.35, 1
)

// runner is a rank as the scheduler saw it.
type runner struct {
	*trace.Rank
	cpus *big.Int // a bit for each CPU that it may run on
	life float64
	// confined says that its host has cores that it may not use.
	confined bool
}

func (r runner) starved() float64 { return min(r.Process.RunDelay.Seconds()/r.life, 1) }

// demand returns the seconds in which it ran or wanted to.
func (r runner) demand() float64 {
	return min((r.Process.CPUTime + r.Process.RunDelay).Seconds(), r.life)
}

// refused returns the share of its demand that was not met.
func (r runner) refused() float64 { return min(r.Process.RunDelay.Seconds()/r.demand(), 1) }

func (r runner) short() bool {
	return r.starved() >= competing || r.confined && r.refused() >= pinnedDown
}

func init() {
	detect.Register(detect.Detector{
		Name: "cpu-oversubscribed", Doc: "ranks were ready to run and had no core",
		Class: report.SlowHost, Certainty: report.Inferred, Run: cpuOversubscribed,
	})
}

// cpuOversubscribed finds ranks that were ready to run and had no core, because more ranks wanted
// their cores than there are, or because something else had them.
func cpuOversubscribed(m *model.Model) []report.Finding {
	if m.Stalled {
		return nil // ranks that spin in a hang compete for nothing
	}
	var sharing, displaced []runner
	var evidence []string
	spare := false
	for _, machine := range runnersByKernel(m) {
		crowded := map[*trace.Rank]bool{}
		for _, crowd := range crowds(machine) {
			host, cores := m.Job.Host(crowd[0].Rank.Rank), coreCount(crowd[0].cpus)
			crowd = slices.DeleteFunc(crowd, func(r runner) bool { crowded[r.Rank] = true; return !r.short() })
			spare = spare || host.Machine.CPUs >= len(machine)
			sharing = append(sharing, crowd...)
			evidence = append(evidence, crowdEvidence(m, crowd, cores, host))
		}
		for _, r := range machine {
			if !crowded[r.Rank] && r.starved() >= crowdedOut && r.Process.RunDelay.Seconds() >= crowdedOutSeconds {
				displaced = append(displaced, r)
			}
		}
	}
	if len(sharing) > 0 {
		return sharedCores(m, sharing, evidence, spare)
	}
	return takenCores(m, displaced)
}

// meanStarvation returns the share of its life in which the mean rank lacked a core.
func meanStarvation(m *model.Model) float64 {
	var sum float64
	runners := slices.Concat(runnersByKernel(m)...)
	for _, r := range runners {
		sum += r.starved() / float64(len(runners))
	}
	return sum
}

// runnersByKernel groups the ranks that can compete. Containers of one machine count as one host.
func runnersByKernel(m *model.Model) [][]runner {
	var machines [][]runner
	index, bindings := map[string]int{}, map[string]*big.Int{}
	for _, h := range m.Job.Hosts {
		kernel := cmp.Or(h.Machine.Boot, h.Name)
		if _, known := index[kernel]; !known {
			index[kernel], machines = len(machines), append(machines, nil)
		}
		for _, r := range h.Ranks {
			if r.Process.At <= r.Start || r.Process.RunDelay == 0 && r.Process.CPUTime == 0 {
				continue
			}
			if bindings[r.Process.CPUs] == nil {
				bindings[r.Process.CPUs] = parseCPUs(r.Process.CPUs)
			}
			cpus, life := bindings[r.Process.CPUs], model.InSeconds(int64(r.Process.At-r.Start))
			machines[index[kernel]] = append(machines[index[kernel]], runner{r, cpus, life, coreCount(cpus) < h.Machine.CPUs})
		}
	}
	return machines
}

// parseCPUs reads a list such as "0-3,8". It is empty if that is malformed.
func parseCPUs(list string) *big.Int {
	set, one := new(big.Int), big.NewInt(1)
	for part := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(part, "-")
		first, errFirst := strconv.ParseUint(from, 10, 16)
		last, errLast := strconv.ParseUint(cmp.Or(to, from), 10, 16)
		if errFirst != nil || errLast != nil || last < first {
			return new(big.Int)
		}
		run := new(big.Int).Lsh(one, uint(last-first+1))
		set.Or(set, run.Lsh(run.Sub(run, one), uint(first)))
	}
	return set
}

func coreCount(cpus *big.Int) int {
	n := 0
	for _, word := range cpus.Bits() {
		n += bits.OnesCount(uint(word))
	}
	return n
}

// crowds returns the groups of a machine's ranks that want more cores than their binding has.
// The binding of the first rank of each holds those of the others. Narrow bindings are tried first.
func crowds(machine []runner) [][]runner {
	byBinding := map[*big.Int][]runner{}
	var bindings []*big.Int
	for _, r := range machine {
		if byBinding[r.cpus] == nil && r.cpus.Sign() > 0 && len(bindings) < maxBindings {
			bindings = append(bindings, r.cpus)
		}
		byBinding[r.cpus] = append(byBinding[r.cpus], r)
	}
	slices.SortStableFunc(bindings, func(a, b *big.Int) int { return coreCount(a) - coreCount(b) })
	var found [][]runner
	var outside big.Int
	for i, binding := range bindings {
		crowd, inner := slices.Clone(byBinding[binding]), []*big.Int{binding}
		for _, narrower := range bindings[:i] {
			if outside.AndNot(narrower, binding).Sign() == 0 {
				crowd, inner = append(crowd, byBinding[narrower]...), append(inner, narrower)
			}
		}
		if overloaded(crowd, coreCount(binding)) {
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
func overloaded(crowd []runner, cores int) bool {
	var demand float64
	short := 0
	for _, r := range crowd {
		if demand += r.demand() / r.life; r.short() {
			short++
		}
	}
	return len(crowd) > cores && short >= 2 && (crowd[0].confined || short > cores || demand > 1.05*float64(cores))
}

func runnerRanks(runners []runner) []int32 {
	ranks := make([]int32, len(runners))
	for i, r := range runners {
		ranks[i] = r.Rank.Rank
	}
	return ranks
}

func crowdEvidence(m *model.Model, crowd []runner, cores int, host *trace.Host) string {
	line := fmt.Sprintf("%s share %s on %s", words.Ranks(runnerRanks(crowd)), words.Count(cores, "core"), host.Name)
	if cores < host.Machine.CPUs {
		line += fmt.Sprintf(", bound to CPU %s of its %d", crowd[0].Process.CPUs, host.Machine.CPUs)
	}
	return line
}

// starvation begins a finding about ranks that lacked a core. It has no Severity unless that cost
// real time: only the delay on the critical path does, or without history that of the mean rank.
func starvation(m *model.Model, runners []runner) report.Finding {
	f := report.Finding{Kind: report.CPUOversubscribed, Culprits: runnerRanks(runners)}
	f.Hosts = m.HostsOf(f.Culprits)
	var share, run float64
	for _, r := range runners {
		share += r.starved() / float64(len(runners))
		run = max(run, r.life)
	}
	f.SecondsSaved = share * run
	if m.History != nil && m.Timeline.Seconds > 0 {
		f.SecondsSaved = 0
		for _, r := range runners {
			f.SecondsSaved += criticalDelay(m, r)
		}
	}
	if lostRealTime(f.SecondsSaved, run) {
		f.Severity = report.Warning
	}
	f.Evidence = []report.Statement{report.Say("%s ready to run and had no core for %s of the time (%s)",
		report.Subject(f.Culprits, "was", "were"), words.Percent(share, 1), words.Seconds(share*run))}
	return f
}

// criticalDelay estimates how long a rank lacked a core while it was on the critical path. It wants
// a core all the while that it waits, and at other times only unless it sleeps.
func criticalDelay(m *model.Model, r runner) float64 {
	i, found := slices.BinarySearchFunc(m.History.Ranks, r.Rank.Rank, func(t history.RankTime, rank int32) int { return cmp.Compare(t.Rank, rank) })
	if !found {
		return 0
	}
	t := &m.History.Ranks[i]
	waiting, life := float64(t.Waiting+t.Spun)/float64(max(t.Covered, 1)), r.life-model.InSeconds(t.StartUp)
	if waiting >= 1 || life <= 0 {
		return 0
	}
	// Ranks that spin in MPI_Init crowd a host for a moment. Only a binding shows that it lasted.
	demand := r.demand()
	if !r.confined {
		demand -= model.InSeconds(t.StartUp)
	}
	awake := min(max(demand/life-waiting, 0)/(1-waiting), 1)
	critical := model.InSeconds(t.Critical)
	if m.HistoryCut { // the rest of the run is taken to be like what the history holds
		critical = life * min(float64(t.Critical)/float64(max(t.Covered, 1)), 1)
	}
	return r.refused() * awake * critical
}

func sharedCores(m *model.Model, runners []runner, evidence []string, spare bool) []report.Finding {
	f := starvation(m, runners)
	if f.Severity == "" && !spare {
		return nil
	}
	f.Severity = cmp.Or(f.Severity, report.Note)
	f.Evidence = append(f.Evidence, report.Texts(evidence[:min(len(evidence), 3)])...)
	library := m.Job.Setup(f.Culprits[0]).Library
	if spare {
		f.Summary = report.Text(words.Ranks(f.Culprits) + " compete for the cores that they are bound to, though the host has enough for all.")
		f.Advice = append(report.Texts(advice.For(library, advice.BindToCores, "")),
			report.Text("If the launcher binds them well, look for what rebinds them later: taskset, OpenMP or another runtime."),
			report.Text("Under a batch system, ask for a core for each rank."))
	} else {
		f.Summary = report.Text(words.Ranks(f.Culprits) + " compete for cores: there are more ranks than cores.")
		f.Advice = append([]report.Statement{report.Text("Start no more ranks on a host than it has cores.")}, report.Texts(advice.For(library, advice.YieldWhenIdle, ""))...)
	}
	return []report.Finding{f}
}

func takenCores(m *model.Model, runners []runner) []report.Finding {
	if len(runners) == 0 {
		return nil
	}
	f := starvation(m, runners)
	if f.Severity == "" {
		return nil
	}
	f.Summary = report.Text(report.Subject(f.Culprits, "competes", "compete").String() + " for cores with other threads or processes.")
	f.Evidence = append(f.Evidence, report.Text("the ranks of this job do not fill those cores by themselves; what else ran there is not recorded"))
	f.Advice = []report.Statement{
		report.Text("Look with top on " + words.List(f.Hosts) + " for other programs, and for more threads in a rank than it has cores (OMP_NUM_THREADS)."),
	}
	return []report.Finding{f}
}
