package slow

import (
	"cmp"
	"math"
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
)

func init() {
	detect.Register(detect.Detector{
		Name: "slow-host", Doc: "a CPU quota, swap or a hypervisor holds a host's ranks back",
		Class: report.SlowHost, Certainty: report.Inferred, Run: slowHosts,
	})
}

// A brake is a way in which a host slows its ranks.
type brake struct {
	// share is the part of its time that a rank lost.
	share func(model.Runner) float64
	// saved is how much of that delayed the job.
	saved func(*model.Model, model.Runner) float64
	// summary follows the hosts. evidence and advice are about a host's worst rank.
	summary  string
	evidence func(model.Runner) report.Statement
	advice   func(model.Runner) []report.Statement
}

var brakes = []brake{
	{
		share:    model.Runner.Throttled,
		saved:    func(m *model.Model, r model.Runner) float64 { return r.Throttled() * criticalDemand(m, r) },
		summary:  "a cgroup's CPU quota throttles",
		evidence: quotaEvidence, advice: quotaAdvice,
	},
	{
		share:    func(r model.Runner) float64 { return r.Paging() / r.Life },
		saved:    func(m *model.Model, r model.Runner) float64 { return r.Paging() * criticalPartOfWork(m, r) },
		summary:  "swapping slows",
		evidence: swapEvidence, advice: swapAdvice,
	},
	{
		share:   model.Runner.Stolen,
		saved:   func(m *model.Model, r model.Runner) float64 { return r.Stolen() * criticalDemand(m, r) },
		summary: "the hypervisor takes CPU time from",
		evidence: func(r model.Runner) report.Statement {
			return report.Say("%s of the busy time of CPU %s was stolen", report.Share{Part: r.Stolen(), Whole: 1}, r.Process.CPUs)
		},
		advice: func(model.Runner) []report.Statement {
			return []report.Statement{report.Text("Use virtual machines with dedicated cores, or run without that host.")}
		},
	},
}

func slowHosts(m *model.Model) (findings []report.Finding) {
	if m.Stalled {
		return nil // ranks that spin in a hang use up any quota
	}
	for _, b := range brakes {
		if f := b.finding(m); f.Severity != "" {
			findings = append(findings, f)
		}
	}
	return withSavings(findings)
}

func (b *brake) finding(m *model.Model) report.Finding {
	held := slices.DeleteFunc(slices.Concat(m.Runners...), func(r model.Runner) bool { return b.share(r) < threshold.CompetingShare })
	if len(held) == 0 {
		return report.Finding{}
	}
	slices.SortStableFunc(held, func(x, y model.Runner) int { return cmp.Compare(b.share(y), b.share(x)) })
	f := report.Finding{Kind: report.HostIsSlow, Severity: report.Warning, Culprits: report.RankSet(runnerRanks(held))}
	named := map[string]bool{}
	for _, r := range held {
		f.SecondsSaved += b.saved(m, r)
		if name := r.Host.Name; !named[name] {
			if named[name], f.Hosts = true, append(f.Hosts, name); len(f.Hosts) <= detect.MostLines {
				f.Evidence = append(f.Evidence, report.Say("on %s, %s", report.Host(name), b.evidence(r)))
			}
		}
	}
	if !hasCriticalPath(m) {
		f.SecondsSaved /= float64(len(held))
	}
	if !threshold.WorthWarning(f.SecondsSaved, longestLife(held), threshold.HostCounters) {
		return report.Finding{}
	}
	f.Summary = report.Say("%s %s on %s.", report.Text(b.summary), report.Ranks(f.Culprits), report.Hosts(f.Hosts))
	f.Advice, f.Explains = b.advice(held[0]), f.Culprits
	return f
}

// heldByQuota reports whether a rank's wait for cores is mostly its cgroup's doing.
func heldByQuota(r model.Runner) bool {
	return r.Throttled() >= max(threshold.CompetingShare, threshold.QuotaExplains*r.Refused())
}

func quotaEvidence(r model.Runner) report.Statement {
	q := r.Usage.Quota
	return report.Say("the cgroup of %s allows %s of CPU time in every %s, and ran out %s; %s stood still for %s of the time",
		report.Count(q.Ranks, "rank"), report.Duration(q.Limit), report.Duration(q.Period), report.Times(q.Exhausted),
		report.Rank(r.Rank.Rank), report.Share{Part: r.Throttled(), Whole: 1})
}

func quotaAdvice(r model.Runner) []report.Statement {
	q := r.Usage.Quota
	wanted := q.Ranks * max(r.Usage.Threads, 1)
	lines := []report.Statement{report.Say("Raise the quota to %s or more: docker --cpus, limits.cpu in Kubernetes, or CPUQuota in systemd.", report.Count(wanted, "CPU"))}
	if fit := int(math.Floor(q.Limit.Seconds() / q.Period.Seconds())); fit >= wanted {
		return []report.Statement{report.Text("The ranks fit the quota, so other processes of their cgroup use it up. Run those elsewhere, or raise it.")}
	} else if fit > 0 {
		lines = append(lines, report.Say("Or run no more than %s there, in all ranks together.", report.Count(fit, "busy thread")))
	}
	return lines
}

func swapEvidence(r model.Runner) report.Statement {
	line := report.Say("%s had up to %s in swap, and %s took up to %s", report.Rank(r.Rank.Rank),
		report.Bytes(r.Usage.Swapped), report.Count(r.Usage.SwapFaults, "major fault"), report.Seconds(r.Paging()))
	if r.Memory == nil {
		return line
	}
	limit, whose := r.Host.MemoryLimits[r.Memory.Limit], "the host has"
	if limit.Cgroup {
		whose = "its cgroup allows"
	}
	return report.Say("%s; %s %s", line, report.Text(whose), report.Bytes(limit.Bytes))
}

func swapAdvice(r model.Runner) []report.Statement {
	var swapped int64
	for _, rank := range r.Host.Ranks {
		if rank.Usage != nil {
			swapped += rank.Usage.Swapped
		}
	}
	return []report.Statement{report.Say("Ask for at least %s more memory on a host (sbatch --mem), or spread the ranks over more hosts.", report.Bytes(swapped))}
}
