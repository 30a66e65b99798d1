package compare

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"mpitrace/analyze/internal/threshold"
)

// compareCalls judges each row, and returns the greatest change first. If the set-up has changed, a
// difference is likelier, and less evidence will do.
func compareCalls(before, after *Run, changed bool) []CallChange {
	old := matchSites(before.rows, after.rows)
	keys := maps.Clone(old)
	maps.Copy(keys, after.rows)
	var changes []CallChange
	for _, key := range slices.SortedFunc(maps.Keys(keys), compareKeys) {
		a, b := cmp.Or(old[key], &row{}), cmp.Or(after.rows[key], &row{})
		change := CallChange{Call: key.call, Site: key.site.text, Bytes: keys[key].meanBytes(), Before: before.cost(a), After: after.cost(b)}
		if change.Before.PerCall > 0 {
			change.Ratio = change.After.PerCall / change.Before.PerCall
		}
		change.Verdict = change.judge(key, a, b, changed)
		if key == outside && change.Verdict != Same && followsCalls(change.Ratio, after.calls()/before.calls()) {
			change.Verdict = OtherWork
		}
		changes = append(changes, change)
	}
	noise := threshold.IdenticalRuns
	if changed {
		noise = threshold.PairedCalls
	}
	dismissSmall(changes, min(before.Seconds, after.Seconds), noise)
	slices.SortStableFunc(changes, func(a, b CallChange) int { return cmp.Compare(math.Abs(b.lost()), math.Abs(a.lost())) })
	return changes
}

// followsCalls reports whether the time outside MPI changed about as the number of calls did, or less,
// as it does when a program takes more steps.
func followsCalls(time, calls float64) bool {
	if time < 1 {
		time, calls = 1/time, 1/calls
	}
	return calls >= threshold.SlowerRatio && time < calls*threshold.SlowerRatio
}

// calls is the number that the mean rank made.
func (r *Run) calls() float64 {
	sum := 0.0
	for _, row := range r.rows {
		sum += row.calls
	}
	return r.perRank(sum)
}

func (r *Run) cost(of *row) Cost {
	return Cost{Calls: uint64(math.Round(of.calls)), Seconds: r.perRank(of.seconds), PerCall: of.perCall()}
}

// lost is the time that the mean rank loses: to slower calls, or else to more of them.
func (c CallChange) lost() float64 {
	if (c.Verdict == Slower || c.Verdict == Faster) && c.Ratio > 0 {
		return c.After.Seconds - c.After.Seconds/c.Ratio
	}
	return c.After.Seconds - c.Before.Seconds
}

func (c CallChange) judge(key rowKey, a, b *row, changed bool) Verdict {
	difference := math.Abs(c.After.Seconds - c.Before.Seconds)
	if key.startup && difference < threshold.StartUpSeconds {
		return Same
	}
	lone := difference >= threshold.LoneSeconds
	switch calls := b.calls / a.calls; {
	case c.Ratio == 0 && a.calls > 0 && b.calls > 0:
		return Same // polls that succeeded, which are not timed
	case c.Ratio == 0:
		return OtherWork
	case c.Ratio >= threshold.SlowerRatio && steadilySlower(a, b, changed), c.Ratio >= threshold.LoneRatio && lone:
		return Slower
	case 1/c.Ratio >= threshold.SlowerRatio && steadilySlower(b, a, changed), 1/c.Ratio >= threshold.LoneRatio && lone:
		return Faster
	case key != outside && max(calls, 1/calls) >= threshold.SlowerRatio:
		return OtherWork
	}
	return Same
}

// steadilySlower pairs the stages of two rows, since a program's calls may differ from phase to phase.
// One stage may disagree: the first often holds the opening of connections. If lenient, more may
// where the change is large.
func steadilySlower(a, b *row, lenient bool) bool {
	var ratios []float64
	for i := range stages {
		if a.stages[i].seconds > 0 && b.stages[i].calls > 0 {
			ratios = append(ratios, b.stages[i].perCall()/a.stages[i].perCall())
		}
	}
	slices.Sort(ratios)
	if len(ratios) < threshold.LeastStages {
		return false
	}
	large := min(median(ratios), b.perCall()/a.perCall()) >= threshold.LoneRatio
	return ratios[1] >= threshold.StageRatio && median(ratios) >= threshold.SlowerRatio || lenient && large
}

// dismissSmall adds up each function's rows, since a change may be spread over many sizes and sites.
func dismissSmall(changes []CallChange, run float64, noise threshold.Noise) {
	type group struct {
		call    string
		verdict Verdict
	}
	total := map[group]float64{}
	for _, c := range changes {
		total[group{c.Call, c.Verdict}] += c.lost()
	}
	for i, c := range changes {
		if all := math.Abs(total[group{c.Call, c.Verdict}]); !threshold.WorthWarning(all, run, noise) || math.Abs(c.lost()) < all/1000 {
			changes[i].Verdict = Same
		}
	}
}

// matchSites returns the old rows under the sites of the new ones. An edit moves lines and a rebuild
// moves addresses, so where a function makes a call from as many places as before, these pair in order.
func matchSites(old, current map[rowKey]*row) map[rowKey]*row {
	type caller struct{ call, function string }
	sitesOf := func(rows map[rowKey]*row) map[caller][]site {
		sites := map[caller][]site{}
		for _, key := range slices.SortedFunc(maps.Keys(rows), compareKeys) {
			c := caller{key.call, key.site.function}
			if n := len(sites[c]); n == 0 || sites[c][n-1] != key.site {
				sites[c] = append(sites[c], key.site)
			}
		}
		return sites
	}
	from, to, moved := sitesOf(old), sitesOf(current), map[rowKey]*row{}
	for key, r := range old {
		if c := (caller{key.call, key.site.function}); len(from[c]) == len(to[c]) {
			i, _ := slices.BinarySearchFunc(from[c], key.site, compareSites)
			key.site = to[c][i]
		}
		moved[key] = r
	}
	return moved
}
