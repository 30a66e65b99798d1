package textreport

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"mpitrace/analyze/compare"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/term"
	"mpitrace/internal/present/words"
)

// Comparison writes what differs between two runs, or the distribution of more.
func Comparison(w io.Writer, r *compare.Result) error {
	return write(w, func(p *page) {
		if len(r.Runs) == 2 {
			p.pair(r)
		} else {
			p.distribution(r)
		}
		p.changes(r)
		p.notes(r.Notes)
	})
}

func (p *page) notes(notes []string) {
	const most = 10
	if len(notes) > 0 {
		p.heading("Notes")
	}
	for _, note := range notes[:min(len(notes), most)] {
		p.labelled(term.Plain, "  - ", note)
	}
	p.andMore(len(notes)-most, "more note")
}

func (p *page) andMore(n int, noun string) {
	if n > 0 {
		p.line("  and %s, which --json lists", words.Count(n, noun))
	}
}

func (p *page) pair(r *compare.Result) {
	const most = 12
	before, after := r.Runs[0], r.Runs[1]
	word, color := pairStatus(r)
	now, then := words.ContrastSeconds(after.Seconds, before.Seconds)
	inMPINow, inMPIThen := words.ContrastSeconds(after.MPISeconds, before.MPISeconds)
	p.labelled(color, word+"  ", fmt.Sprintf("%s, and %s (in MPI: %s and %s)", length(after, now), length(before, then), inMPINow, inMPIThen))
	if len(r.Findings) > 0 {
		p.comparisonFinding(r.Findings[0])
		p.briefly(r.Findings[1:], most)
		p.andMore(len(r.Findings)-1-most, "more finding")
	} else {
		p.blank()
		p.line("No regression stands out from the noise.")
	}
	calls := slices.Clone(r.Calls)
	slices.SortStableFunc(calls, func(a, b compare.CallChange) int { return noiseLast(a) - noiseLast(b) })
	p.heading("Time of a call, the greatest change first")
	rows := [][]string{{"call", "size", "at", "calls", "before", "after", "ratio", ""}}
	for _, c := range calls[:min(len(calls), most)] {
		rows = append(rows, callRow(c))
	}
	p.table("lrlrrrrl", rows)
	p.andMore(len(calls)-most, "more row")
}

// length says how long a run took. That leaves out the calls that never returned.
func length(run *compare.Run, spelled string) string {
	name := run.Name
	if run.Partial {
		name += " (a partial trace)"
	}
	if run.Outcome != report.Completed {
		return fmt.Sprintf("%s (%s) got through %s of work", name, run.Outcome, spelled)
	}
	return name + " took " + spelled
}

// comparisonFinding leaves surplus evidence to the tables that follow.
func (p *page) comparisonFinding(f report.Finding) {
	f.Evidence = f.Evidence[:min(len(f.Evidence), mostEvidence)]
	p.finding(&f, false)
}

func noiseLast(c compare.CallChange) int {
	if c.Verdict == compare.Same {
		return 1
	}
	return 0
}

func pairStatus(r *compare.Result) (string, term.Color) {
	has := func(verdict compare.Verdict) bool {
		return slices.ContainsFunc(r.Calls, func(c compare.CallChange) bool { return c.Verdict == verdict })
	}
	switch {
	case r.HasError():
		return strings.ToUpper(string(r.Runs[1].Outcome)), term.Red
	case len(r.Findings) > 0 && r.Findings[0].Severity == report.Warning:
		return "SLOWER", term.Yellow
	case r.Runs[0].Outcome != report.Completed || r.Runs[1].Outcome != report.Completed:
		return "INCOMPLETE", term.Bold
	case has(compare.Faster) && r.Runs[1].Seconds < r.Runs[0].Seconds:
		return "FASTER", term.Green
	case has(compare.Faster) || has(compare.Slower) || has(compare.OtherWork) || len(r.Unpaired) > 0:
		return "DIFFERENT", term.Bold
	case max(r.Runs[0].Seconds, r.Runs[1].Seconds) > 1.5*min(r.Runs[0].Seconds, r.Runs[1].Seconds)+0.1:
		return "UNCLEAR", term.Bold
	}
	return "SAME", term.Green
}

func callRow(c compare.CallChange) []string {
	size, calls, ratio := "", words.Number(c.After.Calls), ""
	if c.Bytes > 0 {
		size = words.Size(c.Bytes)
	}
	if c.Call == compare.OutsideMPI {
		calls = ""
	} else if c.Before.Calls != c.After.Calls {
		calls = words.Number(c.Before.Calls) + " → " + calls
	}
	if c.Ratio > 0 {
		ratio = fmt.Sprintf("%.2f", c.Ratio)
	}
	before, after := words.ContrastSeconds(c.Before.PerCall, c.After.PerCall)
	if c.Before.Calls == 0 {
		before = "-"
	}
	if c.After.Calls == 0 {
		after = "-"
	}
	verdict := map[compare.Verdict]string{compare.Slower: "slower", compare.Faster: "faster", compare.OtherWork: "other work"}[c.Verdict]
	return []string{c.Call, size, c.Site, calls, before, after, ratio, verdict}
}

func (p *page) distribution(r *compare.Result) {
	d, runs := r.Distribution, words.Count(len(r.Runs), "run")+" of "+r.Runs[0].Program
	if slices.ContainsFunc(r.Runs, func(run *compare.Run) bool { return run.Program != r.Runs[0].Program }) {
		runs = words.Count(len(r.Runs), "run") + " of different programs"
	}
	if r.HasPartial() {
		runs += " (some traces are partial)"
	}
	switch {
	case d == nil:
		p.labelled(term.Bold, "INCOMPLETE  ", runs+", of which none completed")
		return
	case len(d.Modes) > 0:
		p.labelled(term.Yellow, "TWO MODES  ", runs)
	case len(r.Findings) > 0:
		p.labelled(term.Yellow, "DIFFERENT  ", runs)
	case len(d.Samples) < len(r.Runs):
		p.labelled(term.Bold, "INCOMPLETE  ", fmt.Sprintf("%s, of which %d completed, with no sign of two modes", runs, len(d.Samples)))
	default:
		p.labelled(term.Green, "COMPARED  ", runs+" show no sign of two modes")
	}
	for _, f := range r.Findings {
		p.comparisonFinding(f)
	}
	p.heading(fmt.Sprintf("Runs by %s: median %s", d.Measure, d.Unit.Format(d.Median)))
	p.histogram(d)
}

func (p *page) histogram(d *compare.Distribution) {
	const longest = 40
	tallest := slices.MaxFunc(d.Histogram, func(a, b compare.Bin) int { return a.Runs - b.Runs }).Runs
	rows := [][]string{{"from", "to", "runs", ""}}
	for _, bin := range d.Histogram {
		bar := strings.Repeat("█", (bin.Runs*longest+tallest-1)/tallest)
		rows = append(rows, []string{edge(d.Unit, bin.From), edge(d.Unit, bin.To), words.Number(bin.Runs), bar})
	}
	p.table("rrrl", rows)
}

// edge has more digits than other figures, since bins can be narrow.
func edge(unit compare.Unit, value float64) string {
	if unit == compare.Seconds && value >= 1000 {
		return fmt.Sprintf("%.0f s", value)
	}
	scaled, prefix := humanize.ComputeSI(value)
	return fmt.Sprintf("%#.4g %s%s", scaled, prefix, unit)
}

func (p *page) changes(r *compare.Result) {
	const most = 12
	if len(r.Changes) == 0 {
		p.blank()
		p.line("The recorded set-up is the same in every run.")
		return
	}
	p.heading("What differs in the set-up")
	for _, change := range r.Changes[:min(len(r.Changes), most)] {
		values := make([]string, len(change.Values))
		for i, value := range change.Values {
			values[i] = fmt.Sprintf("%s in %s", value.Value, words.Count(len(value.Runs), "run"))
		}
		text := words.List(values)
		if len(r.Runs) == 2 {
			text = change.Values[0].Value + " → " + change.Values[1].Value
		}
		p.labelled(term.Plain, "  ", change.Fact+": "+text)
	}
	p.andMore(len(r.Changes)-most, "more fact")
}
