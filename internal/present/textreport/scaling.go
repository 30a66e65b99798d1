package textreport

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"mpitrace/analyze/scaling"
	"mpitrace/internal/present/term"
	"mpitrace/internal/present/words"
)

// Scaling writes how a program scales, and what stops it.
func Scaling(w io.Writer, r *scaling.Result) error {
	return write(w, func(p *page) {
		const mostFindings = 6
		color := map[scaling.Verdict]term.Color{scaling.Scales: term.Green, scaling.Limited: term.Yellow, scaling.Unclear: term.Bold}[r.Verdict]
		if r.HasError() {
			color = term.Red
		}
		label := strings.ToUpper(string(r.Verdict)) + "  "
		p.labelled(color, label, r.Summary)
		if r.ModeReason != "" {
			p.labelled(term.Plain, strings.Repeat(" ", len(label)), r.ModeReason)
		}
		if len(r.Findings) > 0 {
			p.comparisonFinding(r.Findings[0])
			p.briefly(r.Findings[1:], mostFindings)
			p.andMore(len(r.Findings)-1-mostFindings, "more finding")
		}
		p.heading("By number of ranks")
		p.table("rrrrrrrrl", ScalingTable(r))
		if r.Worth > 0 {
			p.labelled(term.Dim, "  Rule: ", r.Rule)
		}
		p.limits(r)
		p.notes(r.Notes)
	})
}

// ScalingTable returns a header and a row for each number of ranks. The last column has remarks.
func ScalingTable(r *scaling.Result) [][]string {
	rows := [][]string{{"ranks", "runs", "time", "speed-up", "efficiency", "balance", "communication", "computation", ""}}
	for _, p := range r.Points {
		figures, remark := slices.Repeat([]string{"-"}, 5), p.LeftOut
		if p.Figures != nil {
			figures = []string{
				fmt.Sprintf("%.2f", p.Speedup), scaling.Percent(p.Efficiency),
				scaling.Percent(p.LoadBalance), scaling.Percent(p.Communication), scaling.Percent(p.Computation),
			}
		}
		if p.Ranks == r.Worth {
			remark = "worth it"
		}
		rows = append(rows, slices.Concat([]string{words.Number(p.Ranks), words.Number(len(p.Runs)), words.Seconds(p.Seconds)}, figures, []string{remark}))
	}
	return rows
}

func (p *page) limits(r *scaling.Result) {
	const most = 6
	if len(r.Limits) == 0 {
		return
	}
	points := r.Judged()
	last := len(points) - 1
	p.heading("What does not scale, in time of the mean rank")
	rows := [][]string{{"at " + words.Number(points[0].Ranks), "at " + words.Number(points[last].Ranks), "lost", "share", "cause", "where"}}
	for _, l := range r.Limits[:min(len(r.Limits), most)] {
		rows = append(rows, []string{
			words.Seconds(l.Seconds[0]), words.Seconds(l.Seconds[last]), words.Seconds(l.Lost), words.Percent(l.Share, 1), string(l.Cause), l.Name,
		})
	}
	p.table("rrrrll", rows)
	p.andMore(len(r.Limits)-most, "more row")
}
