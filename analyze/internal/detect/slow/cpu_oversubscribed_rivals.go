package slow

import (
	"math/big"
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/advice"
	"mpitrace/trace"
)

// takenCores is about ranks that lacked a core, though the job's ranks do not fill theirs.
func takenCores(m *model.Model, runners []model.Runner) []report.Finding {
	if len(runners) == 0 {
		return nil
	}
	f := starvation(m, runners)
	if f.Severity == "" {
		return nil
	}
	f.Summary = report.Say("%s for cores with other threads or processes, on %s.", report.Subject(f.Culprits, "competes", "compete"), report.Hosts(f.Hosts))
	var hosts []*trace.Host
	taken := map[*trace.Host]*big.Int{}
	for _, r := range runners {
		if taken[r.Host] == nil {
			hosts, taken[r.Host] = append(hosts, r.Host), new(big.Int)
		}
		taken[r.Host].Or(taken[r.Host], r.CPUs)
	}
	var own, strangers, room bool
	for _, h := range hosts[:min(len(hosts), detect.MostLines-1)] {
		rivals := rivalsOn(m, h)
		own = own || len(rivals) > 0
		if h.Load != nil && h.Load.Strangers {
			strangers, rivals = true, append(rivals, report.Text("another user's process"))
		}
		if len(rivals) > 0 {
			f.Evidence = append(f.Evidence, report.Say("on %s, %s also ran on those cores", report.Host(h.Name), report.List(rivals)))
		}
		if idle := model.IdleCores(h, new(big.Int).AndNot(model.AllowedCPUs(h), taken[h])); idle >= threshold.IdleCore && !room {
			bound := runners[slices.IndexFunc(runners, func(r model.Runner) bool { return r.Host == h })]
			f.Evidence = append(f.Evidence, report.Say("%s is bound to CPU %s", report.Rank(bound.Rank.Rank), bound.Process.CPUs), idleEvidence(h, idle))
			room = true
		}
	}
	if room {
		f.Advice = append(unbinding(m, f.Culprits[0]), report.Text("Jobs that share a host need different cores, or no binding: each launcher binds from the first core on."))
	}
	switch {
	case own:
		f.Advice = append(f.Advice, report.Text("Run your other processes on other cores, or at another time."))
	case strangers:
		f.Advice = append(f.Advice, report.Say("Ask for a host of your own (sbatch --exclusive), or tell the staff about %s.", report.Hosts(f.Hosts)))
	default:
		f.Evidence = append(f.Evidence, report.Text("the ranks of this job do not fill those cores by themselves; what else ran there was not seen"))
		f.Advice = append(f.Advice, report.Say("Look with top on %s for other programs, and for more threads in a rank than it has cores (OMP_NUM_THREADS).", report.Hosts(f.Hosts)))
	}
	return []report.Finding{f}
}

// rivalsOn leaves out the job's own ranks in other containers of the machine.
func rivalsOn(m *model.Model, h *trace.Host) (names []report.Statement) {
	if h.Load == nil {
		return nil
	}
	for _, rival := range h.Load.Rivals {
		ours := slices.ContainsFunc(m.Job.Hosts, func(other *trace.Host) bool {
			return other.Machine.Boot == h.Machine.Boot && slices.ContainsFunc(other.Ranks, func(r *trace.Rank) bool { return r.PID == rival.PID })
		})
		if !ours && len(names) < detect.MostLines {
			names = append(names, report.Say("your %s (pid %d)", rival.Program, rival.PID))
		}
	}
	return names
}

func unbinding(m *model.Model, rank int32) []report.Statement {
	return report.Texts(advice.For(launcherOf(m, rank), advice.Unbind))
}
