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

// HasCause reports whether the first finding is why the job hung or died, and so opens the verdict.
func HasCause(r *report.Report) bool {
	return len(r.Findings) > 0 && r.Outcome != report.Completed && (r.Stalled || r.HasError())
}

func (p *page) verdict(r *report.Report) {
	word, color := Status(r)
	label, lines := word+"  ", Headline(r)
	caused := HasCause(r)
	if caused {
		lines = slices.Insert(lines, 0, "Cause: "+titled(&r.Findings[0]))
	}
	for _, line := range lines {
		text := strings.TrimLeft(line, " ")
		p.labelled(color, label+line[:len(line)-len(text)], text)
		label, color = strings.Repeat(" ", len(label)), term.Plain
	}
	if r.Partial {
		p.labelled(term.Yellow, "Partial: ", r.Problems[0])
	}
	switch {
	case caused:
		if len(r.Findings[0].Evidence) > 0 {
			p.blank()
		}
		p.reasons(&r.Findings[0])
	case len(r.Findings) > 0:
		p.finding(&r.Findings[0], false)
	case r.Outcome == report.Completed:
		p.blank()
		p.line("%s.", NoProblem(r))
		p.line("%s", Scope(r))
	}
	if r.Attached {
		p.blank()
		p.labelled(term.Plain, "Seen: ", "only "+words.Seconds(r.Seconds)+" of a job that ran without mpitrace. "+Scope(r))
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
	unseen := "Could not look at: " + strings.Join(r.NotChecked, "; ") + "."
	if len(r.Checked) == 0 {
		return unseen
	}
	return "Looked at: " + strings.Join(r.Checked, "; ") + ". " + unseen
}

func partialMark(r *report.Report) string {
	if r.Partial {
		return "; the trace is partial"
	}
	return ""
}

// Headline says where the ranks are: first the culprits of the first finding, then its call. A way
// through libraries has an indented line of its own.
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
		if place.Path != "" {
			details = place.Detail
		}
		if details != "" {
			state += ": " + details
		}
		if lines = append(lines, state); place.Path != "" {
			lines = append(lines, "  "+place.Path)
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

// byWeight returns the places with those of the first finding's culprits first, then that of its call.
func byWeight(r *report.Report) []report.Place {
	places := slices.Clone(r.Places)
	weight := func(place report.Place) int {
		weight := 0
		if place.Culprit {
			weight = 2
		}
		if len(r.Findings) > 0 && place.Call != "" && place.Call == r.Findings[0].Call {
			weight++
		}
		return weight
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
	if r.Attached {
		return describeSampled(who, place)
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
	at := cmp.Or(place.Path, place.Line())
	switch {
	case at == "":
		return place.Detail
	case place.Detail == "":
		return "at " + at
	}
	return place.Detail + ", at " + at
}

func (p *page) finding(f *report.Finding, cause bool) {
	label := strings.ToUpper(string(f.Severity[:1])) + string(f.Severity[1:]) + ": "
	if cause {
		label = "Cause: "
	}
	p.blank()
	p.labelled(colors[f.Severity], label, titled(f))
	p.reasons(f)
}

func titled(f *report.Finding) string { return fmt.Sprintf("%s [%s]", f.Summary, f.Kind) }

// reasons gives a finding's evidence and advice.
func (p *page) reasons(f *report.Finding) {
	for _, line := range report.Lines(f.Evidence[:min(len(f.Evidence), mostEvidence)]) {
		p.labelled(term.Plain, "  - ", line)
	}
	if more := len(f.Evidence) - mostEvidence; more > 0 {
		p.line("  - and %s, which \"mpitrace analyze --json\" lists", words.Count(more, "more line"))
	}
	stacks := slices.DeleteFunc(slices.Clone(f.Stacks), func(s report.Stack) bool { return s.Evident })
	for _, stack := range stacks[:min(len(stacks), mostStacks)] {
		frames := strings.Join(stack.Outlined().Ends(mostFrames), " ← ")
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
		p.labelled(colors[f.Severity], "Also: ", titled(&f))
	}
}
