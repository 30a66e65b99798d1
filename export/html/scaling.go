package html

import (
	"fmt"
	"io"
	"math"

	"mpitrace/analyze/scaling"
	text "mpitrace/internal/present/textreport"
	"mpitrace/internal/present/words"
)

// scalingPage is what scaling.tmpl shows.
type scalingPage struct {
	verdict
	*scaling.Result
	Counts []*scaling.Point // that were judged
	Plots  []plot
	Header []string
	Rows   [][]string
}

type plot struct {
	Title, Hint string
	*chart
}

// WriteScaling writes the report of runs at several numbers of ranks.
func WriteScaling(w io.Writer, result *scaling.Result) error {
	table, points := text.ScalingTable(result), result.Judged()
	page := scalingPage{verdict: scalingVerdict(result), Result: result, Counts: points, Header: table[0], Rows: table[1:]}
	if len(points) > 0 {
		page.Plots = []plot{speedupPlot(points), efficiencyPlot(points)}
	}
	if len(result.Limits) > 0 {
		page.Plots = append(page.Plots, limitsPlot(points, result.Limits), costPlot(points))
	}
	return render(w, "scaling.tmpl", page)
}

func scalingVerdict(result *scaling.Result) verdict {
	v := verdict{Badge: string(result.Verdict), Tone: "note", Headline: result.Summary, Notices: result.Notes}
	if result.Verdict == scaling.Scales {
		v.Tone = "good"
	}
	v.setFindings(result.Findings)
	v.Figures = []figure{{"Program", result.Program}}
	if result.Mode != "" {
		v.Details, v.Figures = []string{result.ModeReason}, append(v.Figures, figure{"Scaling", string(result.Mode)})
	}
	for _, p := range result.Points {
		if p.Ranks == result.Worth {
			v.Figures = append(v.Figures, figure{"Worth paying for", words.Count(p.Ranks, "rank")},
				figure{"Time there", words.Seconds(p.Seconds)}, figure{"Efficiency there", scaling.Percent(p.Efficiency)})
		}
	}
	return v
}

// rankChart draws values over a logarithmic axis of ranks.
type rankChart struct {
	*chart
	points []*scaling.Point
	x      scale
	y      func(value float64) float64
	spell  func(value float64) string
}

func newRankChart(points []*scaling.Point, spell func(float64) string) rankChart {
	const labelWidth = 44
	c := rankChart{chart: &chart{}, points: points, spell: spell}
	c.x = scale{math.Log2(float64(points[0].Ranks)), math.Log2(float64(points[len(points)-1].Ranks)), plotLeft, plotRight}
	for _, p := range points {
		if at := c.x.at(math.Log2(float64(p.Ranks))); len(c.XTicks) == 0 || at-c.XTicks[len(c.XTicks)-1].At >= labelWidth {
			c.XTicks = append(c.XTicks, tick{at, words.Number(p.Ranks)})
		}
	}
	return c
}

func (c *rankChart) linearUpTo(most float64) { c.y, c.YTicks = linearAxis(most, c.spell) }

func (c *rankChart) curve(name string, value func(i int) float64) curve {
	line := curve{Series: len(c.Legend)}
	for i, p := range c.points {
		title := fmt.Sprintf("%s: %s at %s", name, c.spell(value(i)), words.Count(p.Ranks, "rank"))
		line.Points = append(line.Points, point{c.x.at(math.Log2(float64(p.Ranks))), c.y(value(i)), title})
	}
	return line
}

func (c *rankChart) add(name string, value func(i int) float64) {
	c.Curves, c.Legend = append(c.Curves, c.curve(name, value)), append(c.Legend, name)
}

func (c *rankChart) guide(value func(i int) float64) { c.Guides = append(c.Guides, c.curve("", value)) }

func speedupPlot(points []*scaling.Point) plot {
	c := newRankChart(points, func(value float64) string { return fmt.Sprintf("%.4g×", value) })
	perfect := func(i int) float64 { return float64(points[i].Ranks) / float64(points[0].Ranks) }
	y := scale{0, 1, plotBottom, plotTop}
	for i, p := range points {
		y.low, y.high = min(y.low, math.Floor(math.Log2(p.Speedup))), max(y.high, math.Ceil(math.Log2(max(p.Speedup, perfect(i)))))
	}
	c.y = func(value float64) float64 { return y.at(math.Log2(value)) }
	c.YTicks = y.ticks(6, func(power float64) string { return c.spell(math.Exp2(power)) })
	c.guide(perfect)
	c.add("Speed-up", func(i int) float64 { return points[i].Speedup })
	return plot{"Speed-up", "By number of ranks. The dashed line is perfect scaling.", c.chart}
}

func efficiencyPlot(points []*scaling.Point) plot {
	c, most := newRankChart(points, scaling.Percent), 1.0
	for _, p := range points {
		most = max(most, p.Efficiency, p.Computation)
	}
	c.linearUpTo(most)
	c.guide(func(int) float64 { return scaling.WorthPaying })
	c.add("Efficiency", func(i int) float64 { return points[i].Efficiency })
	c.add("Load balance", func(i int) float64 { return points[i].LoadBalance })
	c.add("Communication", func(i int) float64 { return points[i].Communication })
	c.add("Computation", func(i int) float64 { return points[i].Computation })
	return plot{"Efficiency", "With POP's factors. Above the dashed line is worth paying for.", c.chart}
}

func limitsPlot(points []*scaling.Point, limits []scaling.Limit) plot {
	limits = limits[:min(len(limits), seriesColours)]
	c, most := newRankChart(points, func(share float64) string { return fmt.Sprintf("%.3g%%", 100*share) }), 0.0
	for _, limit := range limits {
		for i, p := range points {
			most = max(most, limit.Seconds[i]/p.Seconds)
		}
	}
	c.linearUpTo(most)
	for _, limit := range limits {
		c.add(fmt.Sprintf("%s: %s", limit.Cause, limit.Name), func(i int) float64 { return limit.Seconds[i] / points[i].Seconds })
	}
	return plot{"What does not scale", "The share of the run that each takes.", c.chart}
}

func costPlot(points []*scaling.Point) plot {
	c, most := newRankChart(points, func(value float64) string { return fmt.Sprintf("%.3g×", value) }), 1.0
	for _, p := range points {
		most = max(most, 1/p.Efficiency)
	}
	c.linearUpTo(most)
	c.guide(func(int) float64 { return 1 / scaling.WorthPaying })
	c.add("Core-hours", func(i int) float64 { return 1 / points[i].Efficiency })
	return plot{"Cost", "Core-hours for the same work. Below the dashed line is worth paying for.", c.chart}
}
