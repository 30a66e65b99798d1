package textreport

import (
	"fmt"
	"strings"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/term"
	"mpitrace/internal/present/words"
)

// fact is a line of the summary, which analyze and the end of a recording word alike.
type fact struct{ label, text string }

// hasGlance reports whether a job has ended, and ran for long enough that its time is of interest.
func hasGlance(r *report.Report) bool {
	return r.Outcome == report.Completed || !r.Live && !r.Stalled && r.Time != nil && r.Time.Seconds >= float64(r.Ranks)
}

func facts(r *report.Report) (list []fact) {
	if r.Time != nil {
		list = append(list, fact{"Time", timeShares(r.Time)})
	}
	if r.Suspended > 0 {
		list = append(list, fact{"Suspended", "for " + words.Seconds(r.Suspended) + ", which shares leave out"})
	}
	if e := r.Efficiency; e != nil {
		list = append(list, fact{"Efficiency", fmt.Sprintf("%s parallel = %s load balance × %s communication",
			words.Percent(e.Parallel, 1), words.Percent(e.LoadBalance, 1), words.Percent(e.Communication, 1))})
	}
	if m := r.PeakMemory; m != nil {
		list = append(list, fact{"Peak memory", fmt.Sprintf("%s on rank %d, %s summed over ranks", words.Size(m.Bytes), m.Rank, words.Size(m.Sum))})
	}
	return list
}

// timeShares returns "72% computing, 25% in MPI (4% MPI-IO), 3% file I/O".
func timeShares(t *report.Time) string {
	share := func(seconds float64, what string) string { return words.Percent(seconds, t.Seconds) + " " + what }
	parts := []string{share(t.Seconds-t.MPI, "outside MPI"), share(t.MPI, "in MPI")}
	if t.MPIIO > leastShare*t.Seconds {
		parts[1] += " (" + share(t.MPIIO, "MPI-IO)")
	}
	if !t.Sampled {
		return strings.Join(parts, ", ")
	}
	parts = []string{share(t.Compute, "computing"), parts[1], share(t.IO, "file I/O")}
	for _, part := range []struct {
		seconds float64
		what    string
	}{{t.Polling, "polling MPI"}, {t.Blocked, "asleep or blocked"}, {t.Preempted, "waiting for a core"}} {
		if part.seconds > leastShare*t.Seconds {
			parts = append(parts, share(part.seconds, part.what))
		}
	}
	return strings.Join(parts, ", ")
}

// topFunctions returns nothing where the samples are too few to tell.
func topFunctions(r *report.Report, most int) (top []report.FunctionTime) {
	if r.Sampling == nil || r.Sampling.Few {
		return nil
	}
	for _, f := range r.Profile[:min(len(r.Profile), most)] {
		if f.Samples > 1 && f.Seconds > 2*leastShare*r.Sampling.Seconds {
			top = append(top, f)
		}
	}
	return top
}

// glance is the summary of a finished job on one screen.
func (p *page) glance(r *report.Report) {
	if !hasGlance(r) {
		return
	}
	p.heading("Summary")
	line := func(label, text string) { p.labelled(term.Plain, fmt.Sprintf("  %-13s", label+":"), text) }
	for _, f := range facts(r) {
		line(f.label, f.text)
		if t := r.Timeline; f.label == "Time" && t != nil && t.Seconds > 0 && r.Ranks > 1 {
			line("Waiting", words.Percent(t.Waiting.Seconds, t.Seconds)+" of the time is in MPI for a late rank"+Within(r))
		}
	}
	if r.Sampling != nil {
		for _, lack := range r.Sampling.Lacks[:min(len(r.Sampling.Lacks), mostLacks)] {
			line("Samples", lack)
		}
	}
	p.profile(r)
}

const mostLacks = 4

var samplingMethods = map[string]string{"perf": "perf events", "proc": "/proc"}

func (p *page) profile(r *report.Report) {
	top := topFunctions(r, mostTimeRows)
	if len(top) == 0 {
		return
	}
	rows := [][]string{{"time", "share", "function", "line"}}
	for _, f := range top {
		name := f.Name()
		if f.OffCPU > f.Seconds/2 {
			name += ", off the CPU"
		}
		// A line within the function need not name it again.
		line := f.Site
		if rest, within := strings.CutPrefix(line, f.Function+" ("); within {
			line = strings.TrimSuffix(rest, ")")
		} else if line == f.Function || strings.HasPrefix(line, f.Function+"+0x") {
			line = ""
		}
		rows = append(rows, []string{words.Seconds(f.Seconds), words.Percent(f.Seconds, r.Sampling.Seconds), name, line})
	}
	title := "Functions with the most time outside MPI, from " + words.Count(r.Sampling.Samples, "sample")
	if method := samplingMethods[r.Sampling.Method]; method != "" {
		title += " by " + method
	}
	p.section(title, "rrll", rows)
}

// closingGlance is what the end of a recording says of the same.
func (p *page) closingGlance(r *report.Report, label string) {
	const mostFunctions, longestName = 3, 60
	if !hasGlance(r) {
		return
	}
	for _, f := range facts(r) {
		p.labelled(term.Dim, label, strings.ToLower(f.label)+": "+f.text)
	}
	var top []string
	for _, f := range topFunctions(r, mostFunctions) {
		top = append(top, words.Percent(f.Seconds, r.Sampling.Seconds)+" "+term.Shorten(term.Safe(f.Name()), longestName))
	}
	if len(top) > 0 {
		p.labelled(term.Dim, label, "of the time outside MPI: "+strings.Join(top, ", "))
	}
}

func (p *page) libraryCalls(r *report.Report) {
	lines, _ := greatest(r.LibraryCalls, mostTimeRows, func(c report.LibraryCall) float64 { return c.Seconds })
	rows := [][]string{{"time", "your line", "through", "mostly in"}}
	for _, c := range lines {
		rows = append(rows, []string{words.Seconds(c.Seconds), c.UserSite, c.Via, c.Call})
	}
	p.section("Your lines above the MPI calls of libraries, from samples", "rlll", rows)
}
