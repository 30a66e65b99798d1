package scaling

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"mpitrace/analyze/compare"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
)

type run = compare.Run

const (
	lackedCores = "lacked cores"
	untimed     = "partial"
)

func groupBy[K comparable](runs []*run, key func(*run) K) map[K][]*run {
	groups := map[K][]*run{}
	for _, r := range runs {
		groups[key(r)] = append(groups[key(r)], r)
	}
	return groups
}

func byRanks(runs []*run) map[int][]*run { return groupBy(runs, func(r *run) int { return r.Ranks }) }

// pickProgram returns the runs of the costliest program among those that ran at several numbers of ranks.
func (r *Result) pickProgram(runs []*run) ([]*run, error) {
	programs := groupBy(runs, func(r *run) string { return r.Whole.Program })
	var all []string
	most := -1.0
	for _, name := range slices.Sorted(maps.Keys(programs)) {
		cost := 0.0
		for _, run := range programs[name] {
			cost += run.Whole.Seconds * float64(run.Ranks)
		}
		if len(byRanks(programs[name])) > 1 && cost > most {
			r.Program, most = name, cost
		}
		all = append(all, name+" at "+words.Count(programs[name][0].Ranks, "rank"))
	}
	switch {
	case most >= 0:
	case len(all) > 1:
		return nil, fmt.Errorf("the runs are of different programs (%s): scaling needs one program at two numbers of ranks or more", words.List(all))
	default:
		return nil, fmt.Errorf(`there is only %s: scaling needs two numbers of ranks or more, and "mpitrace compare" takes repeats at one`, words.List(all))
	}
	picked := programs[r.Program]
	if delete(programs, r.Program); len(programs) > 0 {
		r.notef("left out, as other programs: %s", words.List(slices.Sorted(maps.Keys(programs))))
	}
	return picked, nil
}

// flaw says why a run's time is no measure of the program, if so.
func flaw(r *run) string {
	switch w := r.Whole; {
	case r.Outcome != report.Completed:
		return string(r.Outcome)
	case w.Starved > 0:
		return lackedCores
	case w.Seconds <= 0 || w.Efficiency == nil:
		return untimed
	}
	return ""
}

// addPoint takes the sound runs at one number of ranks, or else keeps the point only to be shown.
func (r *Result) addPoint(runs []*run) {
	byFlaw := groupBy(runs, flaw)
	flaws := slices.Sorted(maps.Keys(byFlaw))
	for _, flaw := range flaws {
		if flaw != "" {
			r.noteFlaw(flaw, byFlaw[flaw])
		}
	}
	p := &Point{Ranks: runs[0].Ranks, LeftOut: flaws[0]}
	runs = byFlaw[p.LeftOut]
	p.Runs = names(runs)
	slices.SortStableFunc(runs, func(a, b *run) int { return cmp.Compare(a.Whole.Seconds, b.Whole.Seconds) })
	p.median = runs[(len(runs)-1)/2] // of two, the faster: noise only adds time
	p.Hosts, p.Seconds = p.median.Whole.Hosts, p.median.Whole.Seconds
	p.Fastest, p.Slowest = runs[0].Whole.Seconds, runs[len(runs)-1].Whole.Seconds
	if p.LeftOut == "" && p.Slowest >= threshold.SlowerRatio*p.Fastest {
		r.notef("the runs at %s took from %s to %s: check that they do the same work", words.Count(p.Ranks, "rank"), words.Seconds(p.Fastest), words.Seconds(p.Slowest))
	}
	r.Points = append(r.Points, p)
}

func (r *Result) noteFlaw(flaw string, runs []*run) {
	which := fmt.Sprintf("%s (%s)", words.List(names(runs)), words.Count(runs[0].Ranks, "rank"))
	switch flaw {
	case lackedCores:
		r.notef("left out: %s, whose ranks had no core for %s of the time. That measures the machine and not the program: give each rank a core, and repeat",
			which, words.Percent(runs[0].Whole.Starved, 1))
	case untimed:
		r.notef("left out, as the trace lacks the times of some ranks: %s", which)
	default:
		r.notef("left out, as not completed (%s): %s", flaw, which)
	}
}

func names(runs []*run) []string {
	all := make([]string, len(runs))
	for i, run := range runs {
		all[i] = run.Name
	}
	return all
}

// useful is the time that the mean rank spent outside MPI.
func (p *Point) useful() float64 { return max(p.median.Whole.Efficiency.Parallel*p.Seconds, 1e-9) }
