// Package textreport writes an analysis as text.
package textreport

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/term"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// Verdict writes how the job fared and why, on one screen.
func Verdict(w io.Writer, r *report.Report) error {
	return write(w, func(p *page) {
		p.verdict(r)
		p.briefly(rest(r), 2)
		if r.Stalled && !r.Partial && len(r.Problems) > 0 {
			p.labelled(term.Yellow, "warning: ", r.Problems[0])
		}
	})
}

// Full writes the verdict, the other findings, the totals and what the trace holds.
func Full(w io.Writer, r *report.Report) error {
	return write(w, func(p *page) {
		const mostFindings = 12
		if r.Preflight != nil {
			p.preflight(r)
			return
		}
		p.verdict(r)
		others := rest(r)
		shown := min(len(others), mostFindings)
		for i := range shown {
			p.finding(&others[i], false)
		}
		p.briefly(others[shown:], mostFindings)
		p.otherJobs(r)
		p.output(r)
		p.glance(r)
		p.functions(r)
		p.timeline(r)
		p.coverage(r)
		p.jobs(r)
	})
}

// Summary writes the few lines that close a recording. path is that of the trace.
func Summary(w io.Writer, r *report.Report, path string) error {
	return write(w, func(p *page) {
		const label = "mpitrace: "
		p.labelled(term.Dim, label, fmt.Sprintf("%s: %s", r.Outcome, overview(r))+partialMark(r))
		p.closingGlance(r, label)
		for _, f := range r.Findings[:min(len(r.Findings), 2)] {
			if f.Severity != report.Note {
				line := fmt.Sprintf("%s (%s): %s", f.Severity, f.Kind, f.Summary)
				if f.ProvesDeadlock() && !strings.Contains(line, f.UserSite) {
					line += " See " + f.UserSite + "."
				}
				p.labelled(colors[f.Severity], label, line)
			}
		}
		if r.Lost > 0 {
			p.labelled(term.Yellow, label, lost(r))
		}
		for _, problem := range r.Problems[:min(len(r.Problems), 3)] {
			p.labelled(term.Yellow, label, problem)
		}
		if len(r.Jobs) > 1 {
			p.labelled(term.Dim, label, fmt.Sprintf("that is job %s, of the %d in the trace", r.Job, len(r.Jobs)))
		}
		for _, line := range OtherJobs(r) {
			p.labelled(term.Yellow, label, line)
		}
		p.labelled(term.Dim, label, "for the report, run: mpitrace analyze "+words.Shell(path))
	})
}

func rest(r *report.Report) []report.Finding { return r.Findings[min(len(r.Findings), 1):] }

// overview returns "solver, 3 ranks on 2 hosts, 42s, 1,204 MPI calls, 12% of the time in MPI".
func overview(r *report.Report) string {
	if r.Attached {
		return fmt.Sprintf("%s, %s on %s, sampled for %s", r.Program, words.Count(r.Ranks, "rank"), words.Count(r.Hosts, "host"), words.Seconds(r.Seconds))
	}
	text := fmt.Sprintf("%s, %s on %s, %s, %s", cmp.Or(r.Program, "unknown program"), words.Count(r.Ranks, "rank"), words.Count(r.Hosts, "host"),
		words.Seconds(r.Seconds), words.Count(r.Calls, "MPI call"))
	if t := r.Time; t != nil {
		text += ", " + words.Percent(t.MPI, t.Seconds) + " of the time in MPI"
	}
	return text
}

// Origin returns "python3 solve.py, run by ann as batch job 4711 on n[01-16], from 2026-03-01 09:30:00 UTC".
func Origin(r *report.Report) string {
	const longestHosts = 60
	text := cmp.Or(r.Command, "unknown program") + ", run"
	if r.User != "" {
		text += " by " + r.User
	}
	if r.BatchJob != "" {
		text += " as batch job " + r.BatchJob
	}
	hosts := string(trace.MakeHostList(r.HostNames))
	if len(hosts) > longestHosts || hosts == "" {
		hosts = cmp.Or(words.List(r.HostNames), "unknown hosts")
	}
	if text += " on " + hosts; !r.Started.IsZero() {
		text += ", from " + r.Started.Format("2006-01-02 15:04:05 UTC")
	}
	return text
}

func (p *page) functions(r *report.Report) {
	const most = 15
	if len(r.Functions) == 0 {
		return
	}
	p.heading("Calls, summed over all ranks")
	rows := [][]string{{"function", "calls", "bytes", "time"}}
	row := func(f report.Function) []string {
		return []string{f.Name, words.Number(f.Calls), words.Size(f.Bytes), words.Seconds(f.Seconds)}
	}
	others := report.Function{Name: words.Count(len(r.Functions)-most, "other")}
	for i, f := range r.Functions {
		if i < most {
			rows = append(rows, row(f))
		} else {
			others.Calls, others.Bytes, others.Seconds = others.Calls+f.Calls, others.Bytes+f.Bytes, others.Seconds+f.Seconds
		}
	}
	if others.Calls > 0 {
		rows = append(rows, row(others))
	}
	p.table("lrrr", rows)
}

func lost(r *report.Report) string {
	return words.Count(r.Lost, "call") + " never reached the history, because the agent fell behind; the totals count them"
}

func (p *page) coverage(r *report.Report) {
	const mostProblems = 10
	p.heading("The trace")
	item := func(text string) { p.labelled(term.Plain, "  ", text) }
	item(overview(r))
	item(Origin(r))
	if r.KilledOnStall {
		item("--kill-on-stall ended the job")
	}
	had, lacked := []string{"MPI calls"}, []string{}
	if r.Attached {
		had, lacked = []string{"/proc"}, []string{"no MPI calls"}
	}
	for _, source := range []struct {
		name string
		had  bool
	}{{"eBPF", r.Sources.BPF}, {"socket state", r.Sources.Sockets}, {"NIC counters", r.Sources.NIC}, {"RDMA port counters", r.Sources.RDMA}} {
		if source.had {
			had = append(had, source.name)
		} else {
			lacked = append(lacked, "no "+source.name)
		}
	}
	sources := "sources: " + strings.Join(had, ", ")
	if len(lacked) > 0 {
		sources += "; " + strings.Join(lacked, ", ")
	}
	item(sources)
	if r.Lost > 0 {
		item(lost(r))
	}
	if r.HistoryCut {
		spans := make([]string, len(r.Held))
		for i, s := range r.Held {
			spans[i] = words.Seconds(s.From) + " to " + words.Seconds(s.To)
		}
		if len(spans) == 0 {
			spans = []string{"no time that all ranks share"}
		}
		item("the history has gaps, and holds " + words.List(spans) + "; totals cover the whole run")
	}
	for _, problem := range r.Problems[:min(len(r.Problems), mostProblems)] {
		p.labelled(term.Yellow, "  warning: ", problem)
	}
	if more := len(r.Problems) - mostProblems; more > 0 {
		item("and " + words.Count(more, "more warning") + ", which --json lists")
	}
}
