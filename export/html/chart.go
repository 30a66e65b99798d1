package html

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"mpitrace/internal/present/words"
)

// The plotting area of every chart, inside the view box that shared.tmpl sets.
const (
	plotLeft, plotRight = 72.0, 620.0
	plotTop, plotBottom = 10.0, 270.0
	seriesColours       = 5
)

// chart is a drawing with two axes, in the coordinates of its view box.
type chart struct {
	XTicks, YTicks []tick
	Curves         []curve
	Guides         []curve // dashed, to judge the curves by
	Bars           []bar
	Legend         []string // by series
}

// OnlyPoint returns the title of a chart's one point, which reads better as a sentence.
func (c *chart) OnlyPoint() string {
	if len(c.Curves) != 1 || len(c.Curves[0].Points) != 1 {
		return ""
	}
	return c.Curves[0].Points[0].Title
}

type tick struct {
	At    float64
	Label string
}

type curve struct {
	Series int
	Points []point
}

type point struct {
	X, Y  float64
	Title string
}

type bar struct {
	X, Y, Width, Height float64
	Series              int
	Title               string
}

// Path returns the points as a polyline wants them.
func (c curve) Path() string {
	var path strings.Builder
	for _, p := range c.Points {
		fmt.Fprint(&path, p.X, ",", p.Y, " ")
	}
	return path.String()
}

// scale maps the values from low to high onto the pixels from first to last.
type scale struct{ low, high, first, last float64 }

func (s scale) at(value float64) float64 {
	return math.Round(10*(s.first+(value-s.low)/(s.high-s.low)*(s.last-s.first))) / 10
}

// ticks labels low and every step above it, with the step widened until there are few enough.
func (s scale) ticks(most int, label func(value float64) string) []tick {
	var ticks []tick
	for value := s.low; value <= s.high; value += math.Ceil((s.high - s.low) / float64(most)) {
		ticks = append(ticks, tick{s.at(value), label(value)})
	}
	return ticks
}

// linearAxis is an upright axis from zero, in round steps.
func linearAxis(most float64, spell func(float64) string) (at func(value float64) float64, _ []tick) {
	const steps = 5
	most = max(most, 1e-9)
	step := math.Pow(10, math.Floor(math.Log10(most/steps)))
	round := []float64{1, 2, 2.5, 5, 10, 20}
	step *= round[slices.IndexFunc(round, func(f float64) bool { return f*step*steps >= most })]
	y := scale{0, math.Ceil(most/step - 1e-3), plotBottom, plotTop}
	return func(value float64) float64 { return y.at(value / step) }, y.ticks(steps, func(n float64) string { return spell(n * step) })
}

// sizeCurve is the bandwidth of one kind of call at several sizes, smallest first.
type sizeCurve struct {
	series int
	name   string
	points []sizePoint
}

type sizePoint struct {
	bytes, rate float64 // of a call; bytes a second
}

// bandwidthChart draws curves with both axes logarithmic. It returns nil for none.
func bandwidthChart(curves []sizeCurve, legend []string) *chart {
	x := scale{math.Inf(1), math.Inf(-1), plotLeft, plotRight}
	y := scale{math.Inf(1), math.Inf(-1), plotBottom, plotTop}
	for _, c := range curves {
		for _, p := range c.points {
			x.low, x.high = min(x.low, math.Ceil(math.Log2(p.bytes))-1), max(x.high, math.Floor(math.Log2(p.bytes))+1)
			y.low, y.high = min(y.low, math.Floor(math.Log10(p.rate))), max(y.high, math.Floor(math.Log10(p.rate))+1)
		}
	}
	if x.low > x.high {
		return nil
	}
	x.low = max(x.low, 0)
	drawn := &chart{
		Legend: legend,
		XTicks: x.ticks(7, func(power float64) string { return words.Size(uint64(math.Exp2(power))) }),
		YTicks: y.ticks(7, func(power float64) string { return words.Rate(math.Pow(10, power)) }),
	}
	for _, c := range curves {
		line := curve{Series: c.series}
		for _, p := range c.points {
			title := fmt.Sprintf("%s: %s at %s", c.name, words.Rate(p.rate), words.Size(uint64(p.bytes)))
			line.Points = append(line.Points, point{x.at(math.Log2(p.bytes)), y.at(math.Log10(p.rate)), title})
		}
		drawn.Curves = append(drawn.Curves, line)
	}
	return drawn
}
