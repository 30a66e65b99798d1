package textreport

import (
	"fmt"
	"slices"
	"strings"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/term"
	"mpitrace/internal/present/words"
)

// The bounds that keep a verdict on one screen.
const (
	mostPlaces   = 4
	mostEvidence = 8
	mostAdvice   = 4
	mostStacks   = 2
	mostFrames   = 6
)

var colors = map[report.Severity]term.Color{report.Error: term.Red, report.Warning: term.Yellow, report.Note: term.Bold}

// Status returns the word that opens a verdict, and its colour.
func Status(r *report.Report) (string, term.Color) {
	word := strings.ToUpper(string(r.Outcome))
	switch {
	case r.Outcome == report.Running && r.Stalled:
		return "STALLED", term.Yellow
	case r.HasError() || r.Outcome == report.Hung || r.Outcome == report.Failed:
		return word, term.Red
	case r.Partial || r.Outcome == report.Unknown:
		return word, term.Yellow
	}
	return word, term.Green
}

func (p *page) verdict(r *report.Report) {
	word, color := Status(r)
	label := word + "  "
	for _, line := range Headline(r) {
		p.labelled(color, label, line)
		label, color = strings.Repeat(" ", len(label)), term.Plain
	}
	if r.Partial {
		p.labelled(term.Yellow, "Partial: ", r.Problems[0])
	}
	switch {
	case len(r.Findings) > 0:
		p.finding(&r.Findings[0], r.Outcome != report.Completed && (r.Stalled || r.HasError()))
	case r.Outcome == report.Completed:
		p.blank()
		p.line("%s.", NoProblem(r))
		p.line("%s", Scope(r))
	}
}

// NoProblem is the verdict on a job without findings. It speaks for no more than was seen.
func NoProblem(r *report.Report) string {
	text := "No problem found"
	if len(OtherJobs(r)) > 0 {
		text += " in job " + r.Job
	}
	if r.Partial {
		text = "The trace is partial, and what is left of job " + r.Job + " shows no problem"
	}
	return text
}

// Scope says in a line what was looked at, and what could not be.
func Scope(r *report.Report) string {
	return "Looked at: " + strings.Join(r.Checked, "; ") + ". Could not look at: " + strings.Join(r.NotChecked, "; ") + "."
}

func partialMark(r *report.Report) string {
	if r.Partial {
		return "; the trace is partial"
	}
	return ""
}

// Headline says where the ranks are: first the call of the first finding, then its culprits.
func Headline(r *report.Report) []string {
	if len(r.Places) == 0 {
		return []string{overview(r) + partialMark(r)}
	}
	places := byWeight(r)
	var lines []string
	for i, place := range places[:min(len(places), mostPlaces)] {
		state, details := describe(r, &place)
		if i == 0 {
			state += partialMark(r)
		}
		switch {
		case details == "":
			lines = append(lines, state)
		case i == 0:
			lines = append(lines, state, details)
		default:
			lines = append(lines, state+": "+details)
		}
	}
	if len(places) > mostPlaces {
		var ranks []int32
		for _, place := range places[mostPlaces:] {
			ranks = append(ranks, place.Ranks...)
		}
		lines = append(lines, fmt.Sprintf("%s: at %s", words.Ranks(ranks), words.Count(len(places)-mostPlaces, "other place")))
	}
	return lines
}

// byWeight returns the places with that of the first finding's call first, then those of its culprits.
func byWeight(r *report.Report) []report.Place {
	places := slices.Clone(r.Places)
	weight := func(place report.Place) int {
		switch {
		case len(r.Findings) > 0 && place.Call != "" && place.Call == r.Findings[0].Call:
			return 2
		case place.Culprit:
			return 1
		}
		return 0
	}
	slices.SortStableFunc(places, func(a, b report.Place) int { return weight(b) - weight(a) })
	return places
}

func describe(r *report.Report, place *report.Place) (state, details string) {
	n := len(place.Ranks)
	who := words.Ranks(place.Ranks)
	if n == r.Ranks && n == 2 {
		who = "both ranks"
	} else if n == r.Ranks && n > 1 {
		who = "all " + words.Count(n, "rank")
	}
	if place.Activity == report.Ended {
		return who + ": " + place.Detail, ""
	}
	verb := words.Agree(n, "has been", "have been")
	if r.Outcome == report.Failed {
		verb = "had been"
	}
	return fmt.Sprintf("%s %s %s for %s", who, verb, Where(place), words.Seconds(place.Seconds)), Details(place)
}

// Where returns "in MPI_Bcast", "polling MPI_Test", "outside MPI" or "ended".
func Where(place *report.Place) string {
	switch place.Activity {
	case report.InCall:
		return "in " + place.Call
	case report.Polling:
		return "polling " + place.Call
	case report.Outside:
		return "outside MPI"
	}
	return string(place.Activity)
}

// Details returns "150 MiB from root 0 on MPI_COMM_WORLD, at load_mesh (solver.c:118)".
func Details(place *report.Place) string {
	switch {
	case place.Site == "":
		return place.Detail
	case place.Detail == "":
		return "at " + place.Site
	}
	return place.Detail + ", at " + place.Site
}

func (p *page) finding(f *report.Finding, cause bool) {
	label := strings.ToUpper(string(f.Severity[:1])) + string(f.Severity[1:]) + ": "
	if cause {
		label = "Cause: "
	}
	p.blank()
	p.labelled(colors[f.Severity], label, fmt.Sprintf("%s [%s]", f.Summary, f.Kind))
	for _, line := range report.Lines(f.Evidence[:min(len(f.Evidence), mostEvidence)]) {
		p.labelled(term.Plain, "  - ", line)
	}
	if more := len(f.Evidence) - mostEvidence; more > 0 {
		p.line("  - and %s, which \"mpitrace analyze --json\" lists", words.Count(more, "more line"))
	}
	for _, stack := range f.Stacks[:min(len(f.Stacks), mostStacks)] {
		frames := strings.Join(stack.Ends(mostFrames), " ← ")
		p.labelled(term.Plain, "  - ", fmt.Sprintf("stack of %s: %s", words.Ranks(stack.Ranks), frames))
	}
	label, color := "Try:  ", term.Bold
	for i, line := range report.Lines(f.Advice[:min(len(f.Advice), mostAdvice)]) {
		if i == 0 {
			p.blank()
		}
		p.labelled(color, label, line)
		label, color = "      ", term.Plain
	}
}

// briefly gives findings a line each.
func (p *page) briefly(findings []report.Finding, most int) {
	for i, f := range findings[:min(len(findings), most)] {
		if i == 0 {
			p.blank()
		}
		p.labelled(colors[f.Severity], "Also: ", fmt.Sprintf("%s [%s]", f.Summary, f.Kind))
	}
}
