package agent

import (
	"maps"
	"slices"
	"time"

	"mpitrace/internal/record/process"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// firstSearch is the least wait in MPI_Init after which the absent ranks are looked for.
const firstSearch = 2 * time.Second

// RankFinder returns the process of each rank that a job has on this host, whether or not it has a shim.
type RankFinder func(job string) map[int32]int

// lateRanks is the source of the ranks for which the others wait in MPI_Init.
type lateRanks struct {
	find     RankFinder
	job      string
	attached map[int32]bool // as of the last search
	quiet    time.Duration  // likewise

	found, kept []trace.LateRank
	sites       []trace.Site
	searched    bool
}

func (l *lateRanks) prepare(a *agent, why occasion) bool {
	if l.find == nil || why&onPulse == 0 || len(a.ranks) == 0 || !a.allRanks((*rank).startsMPI) ||
		len(a.ranks) >= a.jobSize() || len(a.ranks) == a.ranks[0].hello.LocalSize {
		return false
	}
	if len(a.ranks) != len(l.attached) {
		l.quiet = 0
	}
	if a.quiet() < max(min(a.recording.StallAfter/2, firstEarlyLook), firstSearch, 2*l.quiet) {
		return false
	}
	l.job, l.quiet, l.attached = a.job, a.quiet(), a.attachedRanks()
	return true
}

func (l *lateRanks) gather() {
	l.found, l.sites = nil, nil
	pids := l.find(l.job)
	for _, rank := range slices.Sorted(maps.Keys(pids)) {
		if l.attached[rank] {
			continue
		}
		late := trace.LateRank{Rank: rank, PID: pids[rank]}
		if len(l.found) < mostInspections {
			tasks, sites := process.Tasks(late.PID, nil, nil)
			if i := slices.IndexFunc(tasks, func(t trace.Task) bool { return t.TID == late.PID }); i >= 0 {
				late.Task, l.sites = &tasks[i], append(l.sites, sites...)
			}
		}
		l.found = append(l.found, late)
	}
}

func (l *lateRanks) report(a *agent) {
	l.kept, l.searched = l.found, true
	a.sites.add(l.sites)
	a.runSource(a.symbolizer, onRequest)
}

// startsMPI reports whether the rank was in MPI_Init at the last snapshot.
func (r *rank) startsMPI() bool {
	return r.end == nil && r.state != nil && slices.ContainsFunc(r.state.Threads, func(t trace.Thread) bool {
		return t.Open != nil && t.Open.Func.Info().Class == calls.Init
	})
}

func (a *agent) attachedRanks() map[int32]bool {
	attached := map[int32]bool{}
	for _, r := range a.ranks {
		attached[int32(r.hello.Rank)] = true
	}
	return attached
}

// placement is nil unless a launcher has started several ranks.
func (a *agent) placement() *trace.Placement {
	if len(a.ranks) == 0 || a.ranks[0].hello.Size < 2 {
		return nil
	}
	first, attached := a.ranks[0].hello, a.attachedRanks()
	return &trace.Placement{
		Launcher: first.Launcher, Size: first.Size, Local: first.LocalSize, Scripted: first.Scripted,
		Alone:    slices.ContainsFunc(a.ranks, func(r *rank) bool { return r.size == 1 }),
		Searched: a.late.searched,
		Late:     slices.DeleteFunc(slices.Clone(a.late.kept), func(late trace.LateRank) bool { return attached[late.Rank] }),
	}
}
