package textreport

import (
	"fmt"
	"strings"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/term"
	"mpitrace/internal/present/words"
)

// preflight writes a test of hosts, on one screen.
func (p *page) preflight(r *report.Report) {
	const mostBrief, mostRails, mostProblems = 4, 6, 2
	word, color := "PASSED", term.Green
	switch {
	case r.HasError():
		word, color = "FAILED", term.Red
	case len(r.Findings) > 0 && r.Findings[0].Severity == report.Warning:
		word, color = "SUSPECT", term.Yellow
	case len(r.Preflight.Rails) == 0:
		word, color = "UNTESTED", term.Yellow
	}
	rails := r.Preflight.Rails
	p.labelled(color, word+"  ", fmt.Sprintf("preflight of %s and %s, in %s", words.Count(r.Hosts, "host"), words.Count(len(rails), "rail"), words.Seconds(r.Seconds))+partialMark(r))
	if len(r.Findings) > 0 {
		p.finding(&r.Findings[0], r.HasError())
	}
	p.briefly(rest(r), mostBrief)
	if more := len(rest(r)) - mostBrief; more > 0 {
		p.line("and %s", words.Count(more, "more finding"))
	}
	if len(rest(r)) > 0 {
		p.line("--json has the evidence and advice of each.")
	}
	rows := [][]string{{"rail", "hosts", "MTU", "paths passed", "latency", "bandwidth", "slowest"}}
	measured := func(value float64, text func(float64) string) string {
		if value == 0 {
			return "-"
		}
		return text(value)
	}
	for _, rail := range rails[:min(len(rails), mostRails)] {
		rows = append(rows, []string{
			strings.Join(rail.Interfaces[:min(len(rail.Interfaces), 2)], ",") + " " + rail.Name, words.Number(rail.Hosts), fmt.Sprint(rail.MTU),
			fmt.Sprintf("%d of %d", rail.Passed, rail.Paths), measured(rail.Latency, words.Seconds), measured(rail.Rate, words.Rate), measured(rail.SlowestRate, words.Rate),
		})
	}
	if len(rails) > 0 {
		p.blank()
		p.table("lrrrrrr", rows)
	}
	if more := len(rails) - mostRails; more > 0 {
		p.line("  and %s, which --json lists", words.Count(more, "more rail"))
	}
	p.blank()
	if r.Hosts == 1 && !r.HasError() {
		p.line("The launcher used one host, and preflight compares hosts: give it two or more, and a rank for each.")
	}
	p.line("%s", Scope(r))
	for _, problem := range r.Problems[:min(len(r.Problems), mostProblems)] {
		p.labelled(term.Yellow, "warning: ", problem)
	}
}
