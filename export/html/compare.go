package html

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"mpitrace/analyze/compare"
	"mpitrace/internal/present/words"
)

const (
	mostCurveCharts = 4
	mostCurves      = 200 // runs in one chart
	mostRunsListed  = 1000
	mostChanges     = 100
)

// comparePage is what compare.tmpl shows.
type comparePage struct {
	verdict
	Distribution *titledChart
	Curves       []titledChart
	Changes      []changeRow
	Calls        []compare.CallChange
	Runs         []runRow
}

type titledChart struct {
	Title string
	*chart
}

type changeRow struct {
	Fact   string
	Values []figure // each value, with the runs that have it
}

type runRow struct {
	*compare.Run
	Series int
	Group  string
}

// WriteComparison writes the report of a comparison of runs.
func WriteComparison(w io.Writer, result *compare.Result) error {
	series, legend := groups(result)
	page := comparePage{verdict: comparisonVerdict(result), Calls: result.Calls[:min(len(result.Calls), mostSites)]}
	if d := result.Distribution; d != nil && len(d.Histogram) > 0 {
		page.Distribution = &titledChart{d.Measure, histogram(d, series, legend)}
	}
	page.Curves = curveCharts(result.Runs, series, legend)
	for _, change := range result.Changes[:min(len(result.Changes), mostChanges)] {
		page.Changes = append(page.Changes, changeOf(change, result.Runs))
	}
	for i, run := range result.Runs[:min(len(result.Runs), mostRunsListed)] {
		page.Runs = append(page.Runs, runRow{run, series[i], legend[series[i]]})
	}
	return render(w, "compare.tmpl", page)
}

func comparisonVerdict(result *compare.Result) verdict {
	v := verdict{Badge: "compared", Tone: "good", Notices: result.Notes}
	if result.HasPartial() {
		v.Badge, v.Tone = "compared, partial trace", "warning"
	}
	v.setFindings(result.Findings)
	first, last := result.Runs[0], result.Runs[len(result.Runs)-1]
	if d := result.Distribution; d != nil {
		v.Headline = fmt.Sprintf("%s of %s", words.Count(len(result.Runs), "run"), first.Program)
		if len(d.Modes) == 0 {
			v.Details, v.Figures = []string{"They show no sign of two modes."}, []figure{{"Median", d.Unit.Format(d.Median)}}
		}
		for i, mode := range d.Modes {
			v.Figures = append(v.Figures, figure{modeNames[i] + ", " + words.Count(len(mode.Runs), "run"), d.Unit.Format(mode.Median)})
		}
		return v
	}
	v.Headline = fmt.Sprintf("%s against %s", last.Name, first.Name)
	if v.Lead == nil {
		v.Details = []string{"No regression stands out from the noise."}
	}
	change := func(before, after float64) string { return words.Seconds(before) + " → " + words.Seconds(after) }
	v.Figures = []figure{{"Duration", change(first.Seconds, last.Seconds)}, {"In MPI", change(first.MPISeconds, last.MPISeconds)}}
	return v
}

var modeNames = []string{"Fast mode", "Slow mode"}

// groups gives each run a series, and names the series.
func groups(result *compare.Result) (series []int, legend []string) {
	series = make([]int, len(result.Runs))
	switch d := result.Distribution; {
	case d == nil:
		series[len(series)-1] = 1
		return series, []string{"Before", "After"}
	case len(d.Modes) == 0:
		return series, []string{"Runs"}
	}
	for i := range series {
		series[i] = slices.IndexFunc(result.Distribution.Modes, func(m compare.Mode) bool { return slices.Contains(m.Runs, i) })
		if series[i] < 0 {
			series[i], legend = len(modeNames), []string{"In neither"}
		}
	}
	return series, slices.Concat(modeNames, legend)
}

func histogram(d *compare.Distribution, series []int, legend []string) *chart {
	tallest := slices.MaxFunc(d.Histogram, func(a, b compare.Bin) int { return a.Runs - b.Runs }).Runs
	x, y := scale{0, float64(len(d.Histogram)), plotLeft, plotRight}, scale{0, float64(max(tallest, 1)), plotBottom, plotTop}
	drawn := &chart{
		Legend: legend,
		YTicks: y.ticks(6, func(runs float64) string { return words.Count(int(runs), "run") }),
		XTicks: x.ticks(6, func(edge float64) string {
			if int(edge) == len(d.Histogram) {
				return d.Unit.Format(d.Histogram[int(edge)-1].To)
			}
			return d.Unit.Format(d.Histogram[int(edge)].From)
		}),
	}
	below := 0 // samples in earlier bins
	for i, bin := range d.Histogram {
		if bin.Runs == 0 {
			continue
		}
		left, top := x.at(float64(i)), y.at(float64(bin.Runs))
		drawn.Bars = append(drawn.Bars, bar{
			X: left + 1, Y: top, Width: x.at(float64(i+1)) - left - 2, Height: plotBottom - top,
			Series: series[d.Samples[below+bin.Runs/2].Run],
			Title:  fmt.Sprintf("%s from %s to %s", words.Count(bin.Runs, "run"), d.Unit.Format(bin.From), d.Unit.Format(bin.To)),
		})
		below += bin.Runs
	}
	return drawn
}

// curveCharts has a chart for each of the functions with the longest calls, with a curve for each run.
func curveCharts(runs []*compare.Run, series []int, legend []string) []titledChart {
	curves, weight := map[string][]sizeCurve{}, map[string]float64{}
	for i, run := range runs[:min(len(runs), mostCurves)] {
		points := map[string][]sizePoint{}
		for _, p := range run.Curve {
			if p.Bytes > 0 && p.Bandwidth > 0 {
				points[p.Call] = append(points[p.Call], sizePoint{float64(p.Bytes), p.Bandwidth})
				weight[p.Call] += p.Seconds
			}
		}
		for call := range points {
			curves[call] = append(curves[call], sizeCurve{series[i], run.Name, points[call]})
		}
	}
	names := slices.SortedFunc(maps.Keys(curves), func(a, b string) int { return cmp.Or(cmp.Compare(weight[b], weight[a]), strings.Compare(a, b)) })
	var charts []titledChart
	for i, name := range names {
		hasSizes := slices.ContainsFunc(curves[name], func(c sizeCurve) bool { return len(c.points) > 1 })
		if len(charts) < mostCurveCharts && (i == 0 || hasSizes) {
			charts = append(charts, titledChart{name, bandwidthChart(curves[name], legend)})
		}
	}
	return charts
}

func changeOf(change compare.Change, runs []*compare.Run) changeRow {
	row := changeRow{Fact: change.Fact}
	for _, value := range change.Values[:min(len(change.Values), 12)] {
		names := make([]string, len(value.Runs))
		for i, run := range value.Runs {
			names[i] = runs[run].Name
		}
		row.Values = append(row.Values, figure{value.Value, words.List(names)})
	}
	if rest := len(change.Values) - len(row.Values); rest > 0 {
		row.Values = append(row.Values, figure{"…", words.Count(rest, "more value")})
	}
	return row
}
