package slow

import (
	"cmp"
	"slices"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/history"
	"mpitrace/analyze/report"
)

// withSavings ends the advice of each warning with what it could gain.
func withSavings(findings []report.Finding) []report.Finding {
	for i, f := range findings {
		if f.Severity == report.Warning {
			findings[i].Advice = append(slices.Clip(f.Advice), report.Say("The job could end up to %s sooner.", report.Seconds(f.SecondsSaved)))
		}
	}
	return findings
}

// hasCriticalPath is false without history. Each rank then counts as critical throughout.
func hasCriticalPath(m *model.Model) bool { return m.History != nil && m.Timeline.Seconds > 0 }

func timeOf(m *model.Model, r model.Runner) *history.RankTime {
	i, found := slices.BinarySearchFunc(m.History.Ranks, r.Rank.Rank, func(t history.RankTime, rank int32) int { return cmp.Compare(t.Rank, rank) })
	if !found {
		return &history.RankTime{}
	}
	return &m.History.Ranks[i]
}

func longestLife(runners []model.Runner) (seconds float64) {
	for _, r := range runners {
		seconds = max(seconds, r.Life)
	}
	return seconds
}

// criticalPartOfWork returns how much of the time in which a rank did not wait is on the critical path.
func criticalPartOfWork(m *model.Model, r model.Runner) float64 {
	if !hasCriticalPath(m) {
		return 1
	}
	t := timeOf(m, r)
	return min(float64(t.Critical)/float64(max(t.Covered-t.Waiting-t.Spun, 1)), 1)
}

// criticalDemand estimates how long a rank wanted a core while it was on the critical path. It wants
// a core all the while that it waits, and at other times only unless it sleeps.
func criticalDemand(m *model.Model, r model.Runner) float64 {
	if !hasCriticalPath(m) {
		return r.Demand()
	}
	t := timeOf(m, r)
	waiting, life := float64(t.Waiting+t.Spun)/float64(max(t.Covered, 1)), r.Life-model.InSeconds(t.StartUp)
	if waiting >= 1 || life <= 0 {
		return 0
	}
	// Ranks that spin in MPI_Init crowd a host for a moment. Only a binding shows that it lasted.
	demand := r.Demand()
	if !r.Confined {
		demand -= model.InSeconds(t.StartUp)
	}
	awake := min(max(demand/life-waiting, 0)/(1-waiting), 1)
	critical := model.InSeconds(t.Critical)
	if m.HistoryCut { // the rest of the run is taken to be like what the history holds
		critical = life * min(float64(t.Critical)/float64(max(t.Covered, 1)), 1)
	}
	return awake * critical
}
