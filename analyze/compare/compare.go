package compare

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"mpitrace/analyze"
	"mpitrace/analyze/frames"
	"mpitrace/analyze/internal/model/facts"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// Summarize reads each job of a trace once and keeps only what is needed to set runs side by side, so that
// the trace can be closed. It returns one Run at least. Of more, each has its job's ID in its name.
func Summarize(name string, t *trace.Trace, code report.CodeRules) ([]*Run, error) {
	if !slices.ContainsFunc(t.Jobs, (*trace.Job).HasRanks) {
		return nil, errors.New("the trace holds no MPI rank")
	}
	var runs []*Run
	for _, job := range t.Jobs {
		analysis, err := analyze.Job(job, analyze.Options{Code: code, NameExcess: true})
		if err != nil {
			return nil, err
		}
		run := summarize(name, job, analysis)
		if len(t.Jobs) > 1 {
			run.Name, run.job = name+"#"+job.ID, job.ID
		}
		run.addNotes(t, analysis)
		runs = append(runs, run)
	}
	return runs, nil
}

// addNotes says what the trace lacks of a run, and what went wrong in it.
func (r *Run) addNotes(t *trace.Trace, analysis *report.Report) {
	lacks := slices.Concat(t.Warnings, r.faults)
	if len(analysis.MissingRanks) > 0 {
		lacks = append(lacks, "the trace lacks "+words.Ranks(analysis.MissingRanks))
	}
	r.Partial = len(lacks) > 0
	for _, lack := range lacks {
		r.Notes = append(r.Notes, r.path+": "+lack)
	}
	if analysis.HasError() {
		r.Notes = append(r.Notes, fmt.Sprintf("%s has an error: %s [%s]", r.Name, analysis.Findings[0].Summary, analysis.Findings[0].Kind))
	}
	for _, f := range analysis.Findings {
		if f.Kind == report.HostIsSlow {
			r.Notes = append(r.Notes, fmt.Sprintf("%s measures the machine too: %s [%s]", r.Name, f.Summary, f.Kind))
		}
	}
	if analysis.Suspended > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%s was suspended for up to %s", r.Name, words.Seconds(analysis.Suspended)))
	}
	if r.cut {
		r.Notes = append(r.Notes, fmt.Sprintf("the history of %s is cut: the time of each call site is exact, and its split by size and stage is that of the %s of calls that are held",
			r.Name, words.Percent(float64(r.held), float64(analysis.Calls))))
	}
}

func summarize(name string, job *trace.Job, analysis *report.Report) *Run {
	run := &Run{Name: name, Outcome: analysis.Outcome, Ranks: job.Size, path: name, profile: profileOf(job, frames.New(job, analysis.Code))}
	run.circumstances = circumstancesOf(job, run.lifetime)
	run.Program = run.facts[programFact]
	for key, r := range run.rows {
		if !key.startup {
			run.Seconds += run.perRank(r.seconds)
		}
	}
	run.MPISeconds = max(0, run.Seconds-run.perRank(run.rows[outside].seconds))
	run.Curve, run.Whole = curveOf(run.rows), run.wholeOf(job, analysis)
	return run
}

// Runs compares two runs, of which the first is the baseline, or the distribution of more.
func Runs(runs []*Run) (*Result, error) {
	if len(runs) < 2 {
		return nil, errors.New("a comparison needs two runs or more")
	}
	shareNames(runs)
	result := &Result{Schema: report.Schema, Runs: runs, Changes: changesOf(runs), Notes: []string{}}
	for _, fact := range []string{programFact, ranksFact} {
		if slices.ContainsFunc(result.Changes, func(c Change) bool { return c.Fact == fact }) {
			result.notef("the runs differ in their %s, so they may not do the same work", fact)
		}
	}
	for _, run := range runs {
		result.Notes = append(result.Notes, run.Notes...)
	}
	result.Notes = facts.Distinct(result.Notes)
	if len(runs) == 2 {
		result.comparePair(runs[0], runs[1])
	} else {
		result.compareMany()
	}
	if result.Series = IsSeries(runs); result.Series {
		result.Findings = nil
		result.notef("a change in the number of ranks is no regression: \"mpitrace scaling\" judges it")
	}
	result.Findings = report.Arrange(result.Findings)
	return result, nil
}

// AnalyzeCommand returns the command that explains the run by itself.
func (r *Run) AnalyzeCommand() report.Command {
	if r.job != "" {
		return report.Command("mpitrace analyze --job " + words.Shell(r.job) + " " + words.Shell(r.path))
	}
	return report.Command("mpitrace analyze " + words.Shell(r.path))
}

func (r *Result) notef(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func changesOf(runs []*Run) []Change {
	sets := make([]facts.Set, len(runs))
	for i, run := range runs {
		sets[i] = run.facts
	}
	changes := []Change{}
	for _, name := range facts.Differing(sets...) {
		changes = append(changes, changeOf(name, runs, func(run *Run) string { return run.fact(name) }))
	}
	return changes
}

func changeOf(fact string, runs []*Run, valueOf func(*Run) string) Change {
	change, index := Change{Fact: fact}, map[string]int{}
	for i, run := range runs {
		value := valueOf(run)
		if _, known := index[value]; !known {
			index[value], change.Values = len(change.Values), append(change.Values, Value{Value: value})
		}
		change.Values[index[value]].Runs = append(change.Values[index[value]].Runs, i)
	}
	return change
}

func curveOf(rows map[rowKey]*row) []Point {
	sums := map[rowKey]sum{}
	for key, r := range rows {
		if r.bytes > 0 && r.seconds > 0 {
			key.site = site{}
			sums[key] = sums[key].plus(r.sum)
		}
	}
	curve := []Point{}
	for _, key := range slices.SortedFunc(maps.Keys(sums), compareKeys) {
		s := sums[key]
		curve = append(curve, Point{Call: key.call, Bytes: s.meanBytes(), Seconds: s.perCall(), Bandwidth: s.bytes / s.seconds})
	}
	return curve
}

// describe returns "MPI_Sendrecv of 4 MiB at main (ring.c:20)".
func describe(call string, bytes int64, site string) report.Statement {
	if call == OutsideMPI {
		return report.Text("the code outside MPI")
	}
	return report.Say("%s", report.SizedCall{Call: call, Bytes: bytes, Site: site})
}

// median returns zero for no values.
func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

func compareKeys(a, b rowKey) int {
	return cmp.Or(cmp.Compare(a.call, b.call), compareSites(a.site, b.site), cmp.Compare(a.sizeClass, b.sizeClass))
}
