package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
)

// measuredRows is how many of the greatest rows are measured by themselves.
const measuredRows = 2

// measure is a time that every run has.
type measure struct {
	key     rowKey // zero for the whole run
	bytes   int64
	seconds []float64 // by run
	// weight turns a difference in seconds into the time that the mean rank loses.
	weight float64
}

// measuresOf returns the typical call of the rows that take the most time, and then the whole run.
// The first is blind to a few disturbed calls, and the last sees a mode that lies in them.
func measuresOf(runs []*Run) []measure {
	whole := measure{weight: 1}
	for _, run := range runs {
		whole.seconds = append(whole.seconds, max(run.Seconds, resolution))
	}
	var measures []measure
	cost := func(m measure) float64 { return m.weight * median(m.seconds) }
	for _, key := range slices.SortedFunc(maps.Keys(runs[0].rows), compareKeys) {
		if m, ok := measureRow(runs, key); ok && cost(m) >= threshold.MeasuredShare*cost(whole) {
			measures = append(measures, m)
		}
	}
	slices.SortStableFunc(measures, func(a, b measure) int { return cmp.Compare(cost(b), cost(a)) })
	return append(measures[:min(len(measures), measuredRows)], whole)
}

// resolution keeps a time above zero, so that it has a logarithm.
const resolution = 1e-9

func measureRow(runs []*Run, key rowKey) (measure, bool) {
	if key == outside || key.startup {
		return measure{}, false
	}
	first := runs[0].rows[key]
	m := measure{key: key, bytes: first.meanBytes(), weight: runs[0].perRank(first.calls)}
	for _, run := range runs {
		r := run.rows[key]
		if r == nil {
			return measure{}, false
		}
		m.seconds = append(m.seconds, max(r.typicalCall(), resolution))
	}
	return m, true
}

// typicalCall is the median over the stages.
func (r *row) typicalCall() float64 {
	var times []float64
	for _, stage := range r.stages {
		if stage.calls > 0 {
			times = append(times, stage.perCall())
		}
	}
	return cmp.Or(median(times), r.perCall())
}

func (m measure) name() report.Statement {
	if m.key.call == "" {
		return report.Text("the run without start-up")
	}
	return describe(m.key.call, m.bytes, m.key.site.text)
}

// shown returns a time in the unit in which the measure is shown.
func (m measure) shown(seconds float64) (float64, Unit) {
	if m.bytes >= threshold.LargeMessage {
		return float64(m.bytes) / seconds, BytesPerSecond
	}
	return seconds, Seconds
}

// Format spells a value in this unit.
func (u Unit) Format(value float64) string {
	if u == BytesPerSecond {
		return words.Rate(value)
	}
	return words.Seconds(value)
}

// contrast spells two values in this unit so that they differ as printed.
func (u Unit) contrast(a, b float64) (fmt.Stringer, fmt.Stringer) {
	if u == BytesPerSecond {
		return report.ContrastRates(a, b)
	}
	return report.ContrastSeconds(a, b)
}

// histogram has bins of equal width, but for far outliers, which would squeeze the rest into one bin.
func histogram(sorted []float64) []Bin {
	n := len(sorted)
	low, high := sorted[n/20], sorted[n-1-max(n/20, min(1, n/6))]
	reach := (high - low) / 2
	inner := slices.DeleteFunc(slices.Clone(sorted), func(v float64) bool { return v < low-reach || v > high+reach })
	low, high = inner[0], inner[len(inner)-1]
	count := min(12, max(n, 1))
	if low == high {
		count = 1
	}
	bins, width := make([]Bin, count), (high-low)/float64(count)
	for i := range bins {
		bins[i] = Bin{From: low + float64(i)*width, To: low + float64(i+1)*width}
	}
	for _, value := range inner {
		i := 0
		for i < count-1 && value >= bins[i].To {
			i++
		}
		bins[i].Runs++
	}
	below := slices.Index(sorted, low)
	if above := n - below - len(inner); above > 0 {
		bins = append(bins, Bin{From: high, To: sorted[n-1], Runs: above})
	}
	if below > 0 {
		bins = slices.Insert(bins, 0, Bin{From: sorted[0], To: low, Runs: below})
	}
	return bins
}
