package textreport

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/term"
	"mpitrace/internal/present/words"
)

// Live returns the lines of one frame of the live view, the most important first. Rates are since an
// earlier report, or with nil since the start of the job.
func Live(style term.Style, r, earlier *report.Report) []string {
	p := &page{style: style, clips: true}
	word, color := Status(r)
	p.labelled(color, word+"  ", overview(r))
	if cause := r.Stalled || r.HasError(); len(r.Findings) > 0 && (cause || r.Findings[0].Severity != report.Note) {
		f := r.Findings[0]
		f.Evidence, f.Advice, f.Stacks = f.Evidence[:min(len(f.Evidence), 2)], nil, nil
		if !cause {
			f.Evidence = nil
		}
		p.finding(&f, cause)
	}
	p.places(r)
	p.rates(r, cmp.Or(earlier, &report.Report{}))
	for _, problem := range r.Problems[:min(len(r.Problems), 2)] {
		p.labelled(term.Yellow, "warning: ", problem)
	}
	return strings.Split(strings.TrimSuffix(p.text.String(), "\n"), "\n")
}

func (p *page) places(r *report.Report) {
	const most = 10
	if len(r.Places) == 0 {
		return
	}
	places := byWeight(r)
	rows := [][]string{{"ranks", "for", "where", "line", "detail"}}
	for _, place := range places[:min(len(places), most)] {
		rows = append(rows, []string{words.Ranges(place.Ranks), words.Seconds(place.Seconds), Where(&place), place.Line(), place.Detail})
	}
	p.blank()
	p.table("lrlll", rows)
	if more := len(places) - most; more > 0 {
		p.line("  and %s", words.Count(more, "more place"))
	}
}

func (p *page) rates(r, earlier *report.Report) {
	const most = 6
	span := r.Seconds - earlier.Seconds
	if span <= 0 || len(r.Functions) == 0 {
		return
	}
	gains := slices.Clone(r.Functions)
	for i := range gains {
		g := &gains[i]
		if j := slices.IndexFunc(earlier.Functions, func(f report.Function) bool { return f.Name == g.Name }); j >= 0 {
			old := earlier.Functions[j]
			g.Calls, g.Bytes, g.Seconds = g.Calls-min(g.Calls, old.Calls), g.Bytes-min(g.Bytes, old.Bytes), max(g.Seconds-old.Seconds, 0)
		}
	}
	gains = slices.DeleteFunc(gains, func(g report.Function) bool { return g.Calls == 0 && g.Seconds < span/1000 })
	slices.SortStableFunc(gains, func(a, b report.Function) int {
		return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(b.Calls, a.Calls))
	})
	rows := [][]string{{"in the last " + words.Seconds(span), "calls/s", "data", "of all ranks' time"}}
	for _, g := range gains[:min(len(gains), most)] {
		perSecond := fmt.Sprintf("%.2g", float64(g.Calls)/span)
		if float64(g.Calls) >= 10*span {
			perSecond = words.Number(int64(float64(g.Calls) / span))
		}
		share := min(100*g.Seconds/span/float64(max(r.Ranks-len(r.MissingRanks), 1)), 100)
		rows = append(rows, []string{g.Name, perSecond, words.Rate(float64(g.Bytes) / span), fmt.Sprintf("%.0f%%", share)})
	}
	if len(gains) > 0 {
		p.blank()
		p.table("lrrr", rows)
	}
}
