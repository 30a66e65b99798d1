package hang

import (
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
)

func init() {
	detect.Register(detect.Detector{
		Name: "spawned-job", Doc: "a job and those that it spawned wait for ranks of theirs that are outside MPI",
		Class: report.Absence, Certainty: report.Inferred, Run: spawnedJob,
	})
}

// spawnedJob follows waits across MPI_Comm_spawn, where the wait-for graph of one job ends.
func spawnedJob(m *model.Model) []report.Finding {
	if len(m.Tied) == 0 || !m.Still() {
		return nil
	}
	// A pool's parent may work while it waits for results, so its workers come first.
	var workers, parents []*model.Model
	for _, job := range append([]*model.Model{m}, m.Tied...) {
		if model.Spawns(job.Job) {
			parents = append(parents, job)
		} else {
			workers = append(workers, job)
		}
	}
	across := m.WaitsAcross()
	for _, job := range slices.Concat(workers, parents) {
		waiters := []*model.Model{m}
		if job == m {
			waiters = m.Tied
		}
		i := slices.IndexFunc(waiters, func(w *model.Model) bool { return len(w.WaitsAcross()) > 0 })
		absent := absentRanks(job)
		if i < 0 || len(absent) == 0 {
			continue
		}
		f := absentFromJob(m, job, absent)
		if job == m {
			detect.Blame(m, &f, model.RanksOf(absent), m.Graph.Behind(across))
			f.Stacks = m.Stacks(m.SameStacks(absent))
		} else {
			detect.Blame(m, &f, nil, m.Graph.Behind(across))
			f.Hosts = job.HostsOf(model.RanksOf(absent))
		}
		for _, line := range waiters[i].WaitLines(waiters[i].WaitsAcross(), 2) {
			f.Evidence = append(f.Evidence, report.Say("in job %s, %s", report.Text(waiters[i].Job.ID), line))
		}
		f.Symptoms, f.YieldsTo = f.Waiting, []report.Kind{report.RankOutsideMPI, report.RankExited, report.NetworkStall}
		userSite := f.UserSite
		detect.SetCall(m, &f, model.MostTelling(across))
		f.UserSite = userSite
		return []report.Finding{f}
	}
	return nil
}

// absentRanks returns a thread of each rank that is alive, and does not wait in MPI.
func absentRanks(m *model.Model) []*waitfor.Wait {
	outside := m.Graph.Select(func(w *waitfor.Wait) bool {
		return w.Call == nil && !m.Graph.Finished(w.Rank) && !m.Processes[w.Rank].Waits()
	})
	return slices.CompactFunc(outside, func(a, b *waitfor.Wait) bool { return a.Rank == b.Rank })
}

// absentFromJob describes ranks of job in the report on m.
func absentFromJob(m, job *model.Model, absent []*waitfor.Wait) report.Finding {
	groups := sameActivity(job, absent)
	first, role := groups[0][0], "spawned"
	if model.Spawns(job.Job) {
		role = "parent"
	}
	name := report.Say("the %s job %s", report.Text(role), report.Text(job.Job.ID))
	f := report.Finding{Kind: report.RankOutsideMPI, Severity: detect.WaitSeverity(m), Advice: outsideAdvice(job, first)}
	f.Summary = report.Say("waiting for %s of %s, %s.", report.Ranks(model.RanksOf(groups[0])), name, describeActivity(job, first))
	for _, group := range groups[:min(len(groups), detect.MostLines)] {
		f.Evidence = append(f.Evidence, report.Say("in %s, %s", name, describeAbsent(job, group)))
	}
	if task := job.ActivityOf(first).Task; task != nil {
		detect.SetUserSite(&f, job.Frames.OfStack(task.Stack))
	}
	addChildren(job, &f, first)
	return f
}
