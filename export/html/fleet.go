package html

import (
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"

	"mpitrace/analyze/fleet"
	text "mpitrace/internal/present/textreport"
	"mpitrace/internal/present/words"
)

// fleetPage is what fleet.tmpl shows.
type fleetPage struct {
	verdict
	*fleet.Result
	Plots  []plot
	Tables []lossTable
}

type lossTable struct {
	By     string
	Groups []fleet.Group
}

func (fleetPage) Hours(hours float64) string    { return fleet.Hours(hours) }
func (fleetPage) Date(t time.Time) string       { return fleet.Date(t) }
func (fleetPage) Outcome(j fleet.Listed) string { return text.FleetOutcome(j) }

// Share is of all lost core-hours.
func (p fleetPage) Share(hours float64) string { return words.Percent(hours, p.Total.Lost.Total) }

// WriteFleet writes the report of many jobs.
func WriteFleet(w io.Writer, r *fleet.Result) error {
	const mostRows = 100
	page := fleetPage{Result: r, verdict: verdict{Badge: "fleet", Tone: "note", Headline: r.Summary, Details: text.FleetDetails(r), Notices: r.Notes}}
	page.setFindings(r.Findings)
	page.Figures = []figure{
		{"Jobs", words.Number(r.Total.Jobs)}, {"Users", words.Number(len(r.ByUser))}, {"Hosts", words.Number(r.Hosts)},
		{"Core-hours", fleet.Hours(r.Total.CoreHours)}, {"Lost to hangs", fleet.Hours(r.Total.Lost.Hang)},
		{"To deaths", fleet.Hours(r.Total.Lost.Death)}, {"To waiting", fleet.Hours(r.Total.Lost.Waiting)},
	}
	if len(r.Periods) > 0 {
		page.Plots = periodPlots(r)
	}
	if r.Total.Jobs > 0 {
		page.Tables = []lossTable{{"cause", fleet.Top(r.ByCause, mostRows)}, {"program", fleet.Top(r.ByProgram, mostRows)}, {"user", fleet.Top(r.ByUser, mostRows)}}
	}
	return render(w, "fleet.tmpl", page)
}

func periodPlots(r *fleet.Result) []plot {
	hint := "By the " + r.Period + " in which a job started."
	if !r.WorseSince.IsZero() {
		hint += " The dashed line is " + fleet.Date(r.WorseSince) + "."
	}
	lost := periodChart(r, []string{"Hangs", "Deaths", "Waiting"}, func(s fleet.Sum) []float64 {
		return []float64{s.Lost.Hang, s.Lost.Death, s.Lost.Waiting}
	})
	ends := periodChart(r, []string{"Hung", "Failed", "Unknown end"}, func(s fleet.Sum) []float64 {
		share := func(n int) float64 { return 100 * float64(n) / float64(max(s.Jobs, 1)) }
		return []float64{share(s.Hung), share(s.Failed), share(s.Unknown)}
	})
	return []plot{{"Lost core-hours", hint, lost}, {"Jobs that did not complete, in %", hint, ends}}
}

// periodChart has a stack of bars for each period.
func periodChart(r *fleet.Result, legend []string, values func(fleet.Sum) []float64) *chart {
	const mostLabels, widest = 7, 48.0
	c, most := &chart{Legend: legend}, 0.0
	for _, period := range r.Periods {
		sum := 0.0
		for _, value := range values(period.Sum) {
			sum += value
		}
		most = max(most, sum)
	}
	if most == 0 {
		most = 1
	}
	y, ticks := linearAxis(most, func(value float64) string {
		if value >= 1000 {
			return humanize.CommafWithDigits(value, 0)
		}
		return fmt.Sprintf("%.3g", value)
	})
	c.YTicks = ticks
	x := scale{0, float64(len(r.Periods)), plotLeft, plotRight}
	width := min(0.8*(x.at(1)-plotLeft), widest)
	layout := map[string]string{"hour": "Jan 2 15:04", "day": "Jan 2", "week": "Jan 2", "month": "Jan 2006", "year": "2006"}[r.Period]
	for i, period := range r.Periods {
		middle, label := x.at(float64(i)+0.5), period.From.Format(layout)
		if i%((len(r.Periods)+mostLabels-1)/mostLabels) == 0 {
			c.XTicks = append(c.XTicks, tick{middle, label})
		}
		if i > 0 && r.Periods[i-1].From.Before(r.WorseSince) && !period.From.Before(r.WorseSince) {
			at := x.at(float64(i-1) + float64(r.WorseSince.Sub(r.Periods[i-1].From))/float64(period.From.Sub(r.Periods[i-1].From)))
			c.Guides = []curve{{Points: []point{{X: at, Y: plotTop}, {X: at, Y: plotBottom}}}}
		}
		below := 0.0
		for series, value := range values(period.Sum) {
			if value > 0 {
				title := fmt.Sprintf("%s, %s: %s, of %s", legend[series], label, fleet.Hours(value), words.Count(period.Jobs, "job"))
				c.Bars = append(c.Bars, bar{middle - width/2, y(below + value), width, y(below) - y(below+value), series, title})
				below += value
			}
		}
	}
	return c
}
