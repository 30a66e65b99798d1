package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"mpitrace/analyze/internal/modes"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
)

// population is the runs that completed.
type population struct {
	runs    []*Run
	indexes []int // into Result.Runs
}

func (r *Result) compareMany() {
	var p population
	var unfinished []string
	for i, run := range r.Runs {
		if run.Outcome == report.Completed {
			p.runs, p.indexes = append(p.runs, run), append(p.indexes, i)
		} else {
			unfinished = append(unfinished, fmt.Sprintf("%s (%s)", run.Name, run.Outcome))
		}
	}
	if len(p.runs) == 0 {
		return
	}
	if len(unfinished) > 0 {
		r.notef("left out, as not completed: %s", report.Names(unfinished))
		r.explainUnfinished()
	}
	measures := measuresOf(p.runs)
	for _, m := range measures {
		d := p.distribution(m, len(measures))
		if len(d.Modes) > 0 {
			r.Distribution, r.Findings = d, []report.Finding{r.bimodal(m, d)}
			return
		}
		r.Distribution = cmp.Or(r.Distribution, d)
	}
	if f, found := r.shift(p, measures); found {
		r.Findings = []report.Finding{f}
	}
	if len(p.runs) < threshold.EnoughRuns {
		r.notef("%s are too few to rule out two modes; that takes %d or more", report.Count(len(p.runs), "run"), threshold.EnoughRuns)
	}
}

// explainUnfinished notes the facts that go with the runs that did not complete.
func (r *Result) explainUnfinished() {
	unfinished := make([]bool, len(r.Runs))
	for i, run := range r.Runs {
		unfinished[i] = run.Outcome != report.Completed
	}
	for _, s := range (population{runs: r.Runs}).separators(unfinished) {
		r.notef("%s goes with that: %s in those runs, and %s in the others", s.Fact, report.Names(s.Slow), report.Names(s.Fast))
	}
}

// distribution tests one of so many measures. A valley that is not deep enough to stand out among all
// that were tried still counts if a fact marks just that place.
func (p population) distribution(m measure, measures int) *Distribution {
	d := &Distribution{Measure: m.name().String(), Modes: []Mode{}, Separating: []Separator{}}
	var values, logarithms []float64
	for i, seconds := range m.seconds {
		var value float64
		value, d.Unit = m.shown(seconds)
		values, logarithms = append(values, value), append(logarithms, math.Log(seconds))
		d.Samples = append(d.Samples, Sample{Run: p.indexes[i], Value: value})
	}
	slices.SortStableFunc(d.Samples, func(a, b Sample) int { return cmp.Compare(a.Value, b.Value) })
	d.Median, d.Histogram = median(values), histogram(slices.Sorted(slices.Values(values)))

	split := modes.Find(logarithms)
	if d.P = min(1, split.P*float64(measures)); split.Here >= threshold.FactLevel {
		return d
	}
	slow := make([]bool, len(p.runs))
	for i, logarithm := range logarithms {
		slow[i] = logarithm >= split.At
	}
	fastMode, fast := p.mode(m, slow, false)
	slowMode, slower := p.mode(m, slow, true)
	if !p.matters(m, fast, slower) {
		return d
	}
	separating := p.separators(slow)
	if d.P < threshold.ModeLevel || slices.ContainsFunc(separating, func(s Separator) bool { return s.Exceptions == 0 && s.Fact != loadFact }) {
		d.Modes, d.Separating = []Mode{fastMode, slowMode}, separating
	}
	return d
}

// matters reports whether two values of a measure are far enough apart to be worth a finding.
func (p population) matters(m measure, fast, slow float64) bool {
	shortest := slices.MinFunc(p.runs, func(a, b *Run) int { return cmp.Compare(a.Seconds, b.Seconds) }).Seconds
	return slow >= threshold.ModeRatio*fast && threshold.WorthWarning((slow-fast)*m.weight, shortest, threshold.PairedCalls)
}

// mode returns the fast or the slow runs, and their median in seconds.
func (p population) mode(m measure, slow []bool, wanted bool) (Mode, float64) {
	var mode Mode
	var seconds []float64
	for i, index := range p.indexes {
		if slow[i] == wanted {
			mode.Runs, seconds = append(mode.Runs, index), append(seconds, m.seconds[i])
		}
	}
	mode.Median, _ = m.shown(median(seconds))
	return mode, median(seconds)
}

func (r *Result) bimodal(m measure, d *Distribution) report.Finding {
	fast, slow := d.Modes[0], d.Modes[1]
	ratio := max(fast.Median/slow.Median, slow.Median/fast.Median)
	fastMode, slowMode := d.Unit.contrast(fast.Median, slow.Median)
	f := report.Finding{
		Kind: report.Bimodal, Severity: report.Warning, Call: m.key.call, Bytes: m.bytes, Site: m.key.site.text,
		SecondsSaved: (ratio - 1) * m.weight * slices.Min(m.seconds),
		Summary: report.Say("%s has two modes: %s in %s and %s in %s.", m.name(),
			fastMode, report.Count(len(fast.Runs), "run"), slowMode, report.Count(len(slow.Runs), "run")),
		Evidence: []report.Statement{report.Say("fast: %s", r.names(fast.Runs)), report.Say("slow: %s", r.names(slow.Runs))},
	}
	if d.P < threshold.ModeLevel {
		f.Evidence = append(f.Evidence, report.Say("the chance of such a gap in runs with one mode is below %s", report.Chance(d.P)))
	}
	var names []string
	var lines []report.Statement
	for _, s := range d.Separating {
		line := separatorLine(s.Fact, s.Fast, s.Slow)
		if s.Exceptions > 0 {
			line = report.Say("%s, with %s", line, report.Count(s.Exceptions, "exception"))
		}
		names, lines = append(names, s.Fact), append(lines, line)
		if host, ok := strings.CutPrefix(s.Fact, hostPrefix); ok && s.Slow[0] == used {
			f.Hosts = append(f.Hosts, host)
		}
	}
	if len(names) > 0 {
		f.Summary = f.Summary.Then(report.Say(" What separates them: %s.", report.Names(names)))
		f.Evidence = append(shortened(lines), f.Evidence...)
		f.Advice = holdAdvice(names[0])
		return f
	}
	f.Summary = f.Summary.Then(report.Text(" No recorded fact separates them."))
	f.Evidence = append(f.Evidence, report.Text("compared: library, settings, hosts, hardware, binding, NUMA nodes, rails, transport, RDMA ports and retries, and load"))
	if r.Runs[slow.Runs[0]].tcpBetweenHosts {
		f.Advice = []report.Statement{report.Text("look for a choice made per connection: a bond or a multipath route hashes port numbers onto links, which may differ in speed")}
	}
	if a, b := r.Runs[fast.Runs[0]], r.Runs[slow.Runs[0]]; a.path != b.path {
		f.Advice = append(f.Advice, report.Command("mpitrace compare "+words.Shell(a.path)+" "+words.Shell(b.path)).With(report.Text("shows which calls differ")))
	} else {
		f.Advice = append(f.Advice, b.AnalyzeCommand().With(report.Text("says where the time of a slow run went")))
	}
	return f
}

func separatorLine(fact string, fast, slow report.Names) report.Statement {
	return report.Say("%s: %s in the fast runs; %s in the slow ones", fact, fast, slow)
}

func holdAdvice(fact string) []report.Statement {
	return []report.Statement{report.Say("hold %s at its value in the fast runs, and repeat: what goes with the slow runs need not cause them", fact)}
}

func (r *Result) names(runs []int) string {
	names := make([]string, len(runs))
	for i, run := range runs {
		names[i] = r.Runs[run].Name
	}
	return strings.Join(names, ", ")
}
