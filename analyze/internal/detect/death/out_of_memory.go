package death

import (
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "out-of-memory", Doc: "the kernel killed for lack of memory, and the ranks ended too close together to tell whom",
		Class: report.RankEnd, Certainty: report.Inferred, Run: unknownVictim,
	})
}

// outOfMemory explains a kill that the kernel's log or the rank's cgroup attests.
func outOfMemory(m *model.Model, r *trace.Rank, f *report.Finding) bool {
	if !model.DiedAtMemoryKill(r) {
		if r.Memory != nil && model.DiedAt(r, r.Memory.HostKill) {
			f.Evidence = append(f.Evidence, report.Say("the out-of-memory killer struck on %s at that time, but perhaps at another job; %s held %s",
				report.Host(m.Job.Host(r.Rank).Name), report.Rank(r.Rank), report.Bytes(r.Memory.Last.Bytes)))
		}
		return false
	}
	f.Summary = report.Say("%s killed for lack of memory after %s, on %s.", report.Subject(m.FirstEnded, "was", "were"),
		report.Duration(r.End.At-r.Start), report.Hosts(m.HostsOf(m.FirstEnded)))
	f.Symptoms = nil
	explainShortage(m.MemoryPoolOf(r), r, f)
	return true
}

func unknownVictim(m *model.Model) []report.Finding {
	if len(m.FirstEnded) > 0 {
		return nil
	}
	for r := range m.Job.Ranks {
		if !model.DiedAtMemoryKill(r) || r.Finalized || r.End.Later {
			continue
		}
		pool := m.MemoryPoolOf(r)
		f := report.Finding{
			Kind: report.RankExited, Severity: report.Error,
			Summary: report.Say("a process of the job was killed for lack of memory after %s, on %s, and the ranks ended with it.",
				report.Duration(r.End.At-r.Start), report.Host(pool.Host.Name)),
		}
		detect.Blame(m, &f, nil, m.InCalls())
		f.Hosts = []string{pool.Host.Name}
		explainShortage(pool, nil, &f)
		return []report.Finding{f}
	}
	return nil
}

// explainShortage says where the memory went. The victim, if known, is only the largest process, so
// the blame goes to the ranks that grew.
func explainShortage(pool model.MemoryPool, victim *trace.Rank, f *report.Finding) {
	grown, growth := grownRanks(pool)
	more := askForMore(pool)
	var cause report.Statement
	switch unseen := pool.Left(); {
	case pool.Cgroup && !pool.Reached:
		cause = report.Say("The job was within its limit of %s: memory ran out on the host, or in a cgroup that it shares.", report.Bytes(pool.Bytes))
		f.Advice = []report.Statement{report.Say("Ask the administrators what else held memory on %s, or ask for whole hosts (Slurm: --exclusive).", report.Host(pool.Host.Name))}
	case unseen > max(growth, pool.Share(threshold.UnseenMemory)):
		if victim != nil && tookTheUnseen(pool, victim) {
			cause = report.Say("It was the largest process by then, so it grew suddenly from %s; %s.", report.Bytes(victim.Memory.Last.Bytes), limitOf(pool))
		} else {
			cause, f.Culprits = report.Say("Up to %s were taken between two readings, and by whom was not seen; %s.", report.Bytes(unseen), limitOf(pool)), nil
		}
		f.Advice = []report.Statement{report.Text("Check the size of what is allocated after the ranks' last calls."), more}
	case pool.Others > pool.Bytes/2:
		cause, f.Culprits = report.Say("Other processes and shared memory held %s; %s.", report.Bytes(pool.Others), limitOf(pool)), nil
		f.Advice = []report.Statement{report.Text("Look for other processes, shared windows, and files in /dev/shm or another tmpfs, which count as memory."), more}
	case len(grown) > 0 && (len(grown) < len(pool.Ranks) && 2*len(grown) <= len(pool.Ranks)+1 || len(pool.Ranks) == 1):
		f.Culprits = report.RankSet(numbersOf(grown))
		cause = report.Say("Memory grew in %s, to %s; %s.", report.Ranks(f.Culprits), report.Bytes(grown[0].Memory.Last.Bytes), limitOf(pool))
		f.Advice = []report.Statement{findTheLeak(f.Culprits), more}
	case len(grown) > 0:
		cause = report.Say("Memory grew in %s alike; %s.", report.Ranks(report.RankSet(numbersOf(grown))), limitOf(pool))
		f.Advice = []report.Statement{more, report.Text("If their memory should not grow as the run goes on, look for a leak that they share.")}
	default:
		cause, f.Advice = report.Say("No rank stands out by its growth: together they need more, and %s.", limitOf(pool)), []report.Statement{more}
	}
	f.Death, f.Summary = report.DeathByMemory, report.Say("%s %s", f.Summary, cause)
	f.Waiting = report.Without(f.Waiting, f.Culprits)
	source := report.Text("the job's cgroup counted an out-of-memory kill at that moment")
	if victim != nil && victim.Memory.Killed {
		source = report.Say("the kernel's log names %s, with %s", report.Rank(victim.Rank), report.Bytes(victim.Memory.Last.Bytes))
	}
	if victim != nil && !slices.Contains(f.Culprits, victim.Rank) {
		source = report.Say("%s; the kernel kills the largest process, whichever grew", source)
	}
	f.Evidence = slices.Concat(sizeLines(pool, grown), []report.Statement{source}, f.Evidence)
}

// tookTheUnseen reports whether the memory that no reading shows must have gone to the victim: all
// others were read after the kill, or it had to overtake them to be chosen.
func tookTheUnseen(pool model.MemoryPool, victim *trace.Rank) bool {
	if victim.Memory.Killed {
		return false
	}
	lead := victim.Memory.Last.Bytes - pool.Ranks[len(pool.Ranks)-1].Memory.Last.Bytes
	return lead < pool.Share(threshold.NotableMemory) ||
		!slices.ContainsFunc(pool.Ranks, func(r *trace.Rank) bool { return r != victim && r.Memory.Last.At < victim.Memory.CgroupKill })
}
