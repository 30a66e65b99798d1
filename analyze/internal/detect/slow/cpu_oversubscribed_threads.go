package slow

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strconv"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/advice"
	"mpitrace/trace"
)

// A team is the busy threads of the ranks of a machine that have one binding.
type team struct {
	ranks   []model.Runner
	binding string
	cpus    *big.Int
	threads int
	// ran and delay are in cores: the threads' seconds for each second of their ranks.
	ran, delay float64

	neighbours int     // the job's ranks on the machine
	idle       float64 // cores that it may have, outside its binding
}

func (t *team) cores() int        { return model.CoreCount(t.cpus) }
func (t *team) host() *trace.Host { return t.ranks[0].Host }

func teamsOf(machine []model.Runner) []*team {
	var teams []*team
	byBinding := map[string]*team{}
	for _, r := range machine {
		u := r.Usage
		if u == nil || u.Threads == 0 {
			continue
		}
		t := byBinding[u.CPUs]
		if t == nil {
			t = &team{binding: u.CPUs, cpus: model.ParseCPUs(u.CPUs), neighbours: len(machine)}
			byBinding[u.CPUs], teams = t, append(teams, t)
		}
		t.ranks, t.threads = append(t.ranks, r), t.threads+u.Threads
		t.ran, t.delay = t.ran+u.CPUTime.Seconds()/u.Age.Seconds(), t.delay+u.RunDelay.Seconds()/u.Age.Seconds()
	}
	return teams
}

// ownDelay returns the share of the time in which the mean thread waited for a core that another of
// the team had. It is the better of two lower bounds: the demand beyond the cores, and the delay that
// other processes can't have caused.
func (t *team) ownDelay() float64 {
	cores, threads := float64(t.cores()), float64(t.threads)
	others := max(cores-model.IdleCores(t.host(), t.cpus)-t.ran, 0)
	return min(max(t.ran+t.delay-cores, t.delay-others*threads/cores, 0), t.delay, threads) / threads
}

// crowded leaves ranks that outnumber their cores by themselves to the finding about ranks.
func (t *team) crowded() bool {
	return len(t.ranks) <= t.cores() && t.threads > t.cores() && t.ownDelay() >= threshold.CompetingShare
}

// hasRoom reports whether the machine has more CPUs for each rank than the binding gives it.
func (t *team) hasRoom() bool { return t.fairShare()*len(t.ranks) > t.cores() }

// fairShare returns how many CPUs the machine has for each rank.
func (t *team) fairShare() int { return model.CoreCount(model.AllowedCPUs(t.host())) / t.neighbours }

func (t *team) besideIdleCores() bool { return t.hasRoom() && t.idle >= threshold.IdleCore }

// saved returns the seconds that a cure would save. Where idle cores are the cure, only those help.
func (t *team) saved(m *model.Model) (seconds float64) {
	share := t.ownDelay()
	if t.besideIdleCores() {
		cores, threads := float64(t.cores()), float64(t.threads)
		wider := min(threads, cores+math.Ceil(t.idle), float64(t.fairShare()*len(t.ranks)))
		share *= (1 - cores/wider) / (1 - cores/threads)
	}
	for _, r := range t.ranks {
		age := r.Usage.Age.Seconds() + model.InSeconds(int64(max(r.Process.At-r.Usage.At, 0)))
		seconds += min(share*age, r.Life) * criticalPartOfWork(m, r)
	}
	return seconds
}

// crowdedThreads finds ranks whose busy threads outnumber the cores that they may use. The finding
// has no Severity if there are none, or they lost little.
func crowdedThreads(m *model.Model) report.Finding {
	f := report.Finding{Kind: report.CPUOversubscribed}
	var crowded []*team
	var run float64
	for _, machine := range m.Runners {
		for _, t := range teamsOf(machine) {
			if !t.crowded() || slices.ContainsFunc(t.ranks, heldByQuota) {
				continue
			}
			t.idle = model.IdleCores(t.host(), new(big.Int).AndNot(model.AllowedCPUs(t.host()), t.cpus))
			crowded, f.Culprits, f.SecondsSaved = append(crowded, t), append(f.Culprits, runnerRanks(t.ranks)...), f.SecondsSaved+t.saved(m)
			run = max(run, longestLife(t.ranks))
		}
	}
	if !hasCriticalPath(m) {
		f.SecondsSaved /= float64(max(len(f.Culprits), 1))
	}
	if f.SecondsSaved = min(f.SecondsSaved, run); !threshold.WorthWarning(f.SecondsSaved, run, threshold.Threads) {
		return report.Finding{}
	}
	slices.SortStableFunc(crowded, func(a, b *team) int { return cmp.Compare(b.ownDelay(), a.ownDelay()) })
	f.Severity, f.Culprits = report.Warning, report.RankSet(f.Culprits)
	f.Hosts, f.Explains = m.HostsOf(f.Culprits), f.Culprits
	for _, t := range crowded[:min(len(crowded), detect.MostLines-1)] {
		f.Evidence = append(f.Evidence, t.evidence())
	}
	crowded[0].explain(m, &f)
	return f
}

func (t *team) evidence() report.Statement {
	return report.Say("%s %s on %s, CPU %s of the %d of %s; each waited for a core for %s of the time",
		report.Subject(runnerRanks(t.ranks), "has", "have"), report.Count(t.threads, "busy thread"), report.Count(t.cores(), "core"),
		t.binding, t.host().Machine.CPUs, report.Host(t.host().Name), report.Share{Part: min(t.delay/float64(t.threads), 1), Whole: 1})
}

// explain words a finding after its worst team.
func (t *team) explain(m *model.Model, f *report.Finding) {
	setup, launcher := m.Job.Setup(t.ranks[0].Rank.Rank), launcherOf(m, t.ranks[0].Rank.Rank)
	fewer := report.Texts(advice.FewerThreads(launcher, max(t.cores()/len(t.ranks), 1)))
	subject := report.Subject(f.Culprits, "runs", "run")
	switch {
	case t.besideIdleCores():
		f.Summary = report.Say("%s more threads than the binding has cores, while other cores idle.", subject)
		f.Evidence = append(f.Evidence, idleEvidence(t.host(), t.idle))
	case t.hasRoom():
		f.Summary = report.Say("%s more threads than the binding has cores.", subject)
		f.Evidence = append(f.Evidence, report.Text("the host's other cores were busy; the saving supposes them free"))
	default:
		f.Summary = report.Say("%s more busy threads than there are cores for them.", subject)
		f.Evidence = append(f.Evidence, report.Text("the saving is rough: it is greater where threads spin for each other, as those of BLAS do, and less where they only share the work"))
	}
	each := (t.threads + len(t.ranks) - 1) / len(t.ranks)
	if !t.hasRoom() {
		other := report.Text("Or start fewer ranks on a host.")
		if load := t.host().Load; load != nil && model.CoreCount(model.AllowedCPUs(t.host())) < t.host().Machine.CPUs {
			f.Evidence = append(f.Evidence, report.Say("the job's cpuset has only CPU %s", load.Allowed))
			other = report.Say("Or ask for a core for each thread: in Slurm, --cpus-per-task=%d for both sbatch and srun.", each)
		}
		f.Advice = append(fewer, other)
		return
	}
	cores := max(min(each, t.fairShare()/t.host().Load.PerCore), 1)
	if name := advice.ConfiningVariable(setup.Settings); name != "" {
		f.Evidence = append(f.Evidence, report.Say("%s confines OpenMP's threads", report.Variable{Name: name, Value: setup.Settings[name]}))
		f.Advice = report.Texts(advice.SpreadThreads(launcher))
	}
	f.Advice = append(f.Advice, report.Texts(advice.For(launcher, advice.CoresPerRank, strconv.Itoa(cores)))...)
	if each > t.fairShare() {
		f.Advice = append(f.Advice, report.Say("With that, run no more than %s in a rank (OMP_NUM_THREADS).", report.Count(cores, "thread")))
	}
	if !t.besideIdleCores() {
		f.Advice = append(append(f.Advice, report.Text("If the other cores are not yours to use, run fewer threads:")), fewer...)
	}
}

func idleEvidence(host *trace.Host, idle float64) report.Statement {
	return report.Say("outside that binding, %s of %s stood idle on average", report.Count(int(math.Round(idle)), "core"), report.Host(host.Name))
}

func launcherOf(m *model.Model, rank int32) *trace.Setup {
	var program string
	if m.Job.Run != nil {
		program = m.Job.Run.Program
	}
	return advice.Launcher(m.Job.Setup(rank), program)
}
