package textreport

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"mpitrace/analyze/fleet"
	"mpitrace/internal/present/term"
	"mpitrace/internal/present/words"
)

// Fleet writes what many jobs lost, and where to look.
func Fleet(w io.Writer, r *fleet.Result) error {
	return write(w, func(p *page) {
		const mostFindings, mostNotes, label = 4, 3, "FLEET  "
		color := term.Bold
		if len(r.Findings) > 0 {
			color = colors[r.Findings[0].Severity]
		}
		p.labelled(color, label, r.Summary)
		for _, line := range FleetDetails(r) {
			p.labelled(term.Plain, strings.Repeat(" ", len(label)), line)
		}
		if len(r.Findings) > 0 {
			p.comparisonFinding(r.Findings[0])
			p.briefly(r.Findings[1:], mostFindings)
			p.andMore(len(r.Findings)-1-mostFindings, "more finding")
		}
		p.lookFirst(r.LookFirst)
		p.losses(r)
		p.notes(r.Notes[:min(len(r.Notes), mostNotes)])
		p.andMore(len(r.Notes)-mostNotes, "more note")
	})
}

// FleetDetails returns the lines below the headline: what was read, and what was looked for in vain.
func FleetDetails(r *fleet.Result) (lines []string) {
	if lost := r.Total.Lost; r.Total.Jobs > 0 {
		line := fmt.Sprintf("%s to hangs, %s to deaths and %s to waiting", fleet.Hours(lost.Hang), fleet.Hours(lost.Death), fleet.Hours(lost.Waiting))
		if !r.From.IsZero() {
			line += ", from " + fleet.Date(r.From) + " to " + fleet.Date(r.To)
		}
		lines = append(lines, line)
	}
	var leftOut []string
	if skipped := r.Skipped.String(); skipped != "" {
		leftOut = append(leftOut, "files skipped: "+skipped)
	}
	if r.Copies > 0 {
		leftOut = append(leftOut, words.Number(r.Copies)+words.Agree(r.Copies, " copy", " copies")+" not counted")
	}
	if r.FilteredOut > 0 && r.Total.Jobs > 0 {
		leftOut = append(leftOut, words.Count(r.FilteredOut, "job")+" filtered out")
	}
	var calm []string
	if len(r.Suspects) == 0 && r.Hosts > 1 && r.Total.Jobs > 0 {
		calm = append(calm, "no host is suspect")
	}
	if len(r.Worse) == 0 && !r.WorseSince.IsZero() {
		calm = append(calm, "nothing stands out as worse since "+fleet.Date(r.WorseSince))
	}
	for _, parts := range [][]string{leftOut, calm} {
		if len(parts) > 0 {
			lines = append(lines, strings.Join(parts, "; "))
		}
	}
	return lines
}

func (p *page) lookFirst(jobs []fleet.Listed) {
	const most, indent, longestVerdict = 3, "     ", 200
	if len(jobs) > 0 {
		p.heading("Look at first")
	}
	for i, j := range jobs[:min(len(jobs), most)] {
		line := fmt.Sprintf("%s of %s, %s: %s core-hours lost", j.Program, j.User, fleet.Date(j.Started), fleet.Hours(j.Lost))
		if j.BatchJob != "" {
			line = "job " + j.BatchJob + ", " + line
		}
		if j.Jobs > 1 {
			line += " with " + words.Number(j.Jobs-1) + " more like it"
		}
		p.labelled(term.Bold, fmt.Sprintf("  %d. ", i+1), line)
		p.labelled(term.Plain, indent, fmt.Sprintf("%s  %s [%s]", FleetOutcome(j), term.Clip(j.Verdict, longestVerdict), j.Cause))
		// Wrapped or shortened, it could not be pasted.
		p.text.WriteString(indent + term.Safe(cmp.Or(string(j.Command), "only its summary is left: "+j.Trace)) + "\n")
	}
}

// FleetOutcome returns "FAILED", or "STILL HUNG".
func FleetOutcome(j fleet.Listed) string {
	if j.Live {
		return "STILL " + strings.ToUpper(j.Outcome)
	}
	return strings.ToUpper(j.Outcome)
}

func (p *page) losses(r *fleet.Result) {
	const most, longestName = 3, 32
	if r.Total.Jobs == 0 {
		return
	}
	p.heading("Lost core-hours")
	rows := [][]string{{"", "", "lost", "hangs", "deaths", "waiting", "jobs"}}
	for i, groups := range [][]fleet.Group{r.ByCause, r.ByProgram, r.ByUser} {
		by := []string{"cause", "program", "user"}[i]
		for _, g := range fleet.Top(groups, most) {
			rows = append(rows, []string{
				by, term.Clip(g.Name, longestName),
				fleet.Hours(g.Lost.Total), fleet.Hours(g.Lost.Hang), fleet.Hours(g.Lost.Death), fleet.Hours(g.Lost.Waiting), words.Number(g.Jobs),
			})
			by = ""
		}
	}
	p.table("llrrrrr", rows)
}
