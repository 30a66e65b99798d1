package tables

import (
	"strings"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/export"
	"mpitrace/internal/present/term"
	"mpitrace/trace"
)

var jobs = define("jobs", false, []field[Job]{
	{"job", Text, func(j *Job) cell { return text(j.Summary.Job) }},
	{"batch_job", Text, func(j *Job) cell { return text(j.Summary.BatchJob) }},
	{"user_name", Text, func(j *Job) cell { return text(j.Summary.User) }},
	{"program", Text, func(j *Job) cell { return text(j.Summary.Program) }},
	{"command", Text, func(j *Job) cell { return text(j.Summary.Command) }},
	{"started", Timestamp, func(j *Job) cell { return timestamp(time.Unix(0, j.Summary.Started)).when(j.Summary.Started != 0) }},
	{"seconds", Number, func(j *Job) cell { return number(j.Summary.Seconds) }},
	{"ranks", Integer, func(j *Job) cell { return integer(j.Summary.Ranks) }},
	{"cores", Integer, func(j *Job) cell { return integer(j.Summary.Cores) }},
	{"hosts", Integer, func(j *Job) cell { return integer(j.Summary.Hosts) }},
	{"host_names", Text, func(j *Job) cell { return list(j.Summary.HostNames.Names(), betweenNames) }},
	{"outcome", Text, func(j *Job) cell { return text(j.Summary.Outcome) }},
	{"exit_status", Integer, func(j *Job) cell {
		return ifSet(j.Summary.ExitStatus, func(status *int) cell { return integer(*status) })
	}},
	{"live", Boolean, func(j *Job) cell { return boolean(j.Summary.Live) }},
	{"stalled", Boolean, func(j *Job) cell { return boolean(j.Summary.Stalled) }},
	{"killed_on_stall", Boolean, func(j *Job) cell { return boolean(j.Summary.KilledOnStall) }},
	{"partial", Boolean, func(j *Job) cell { return boolean(j.Summary.Partial) }},
	{"kind", Text, func(j *Job) cell { return text(j.Summary.Kind) }},
	{"severity", Text, func(j *Job) cell { return text(j.Summary.Severity) }},
	{"death", Text, func(j *Job) cell { return text(j.Summary.Death) }},
	{"verdict", Text, func(j *Job) cell { return prose(j.Summary.Verdict) }},
	{"parallel_efficiency", Number, efficiency(func(e *trace.Efficiency) cell { return number(e.Parallel) })},
	{"load_balance", Number, efficiency(func(e *trace.Efficiency) cell { return number(e.LoadBalance) })},
	{"communication_efficiency", Number, efficiency(func(e *trace.Efficiency) cell { return number(e.Communication) })},
	{"core_hours", Number, func(j *Job) cell { return hours(j.Summary.CoreSeconds()) }},
	{"hang_core_hours", Number, func(j *Job) cell { return hours(j.Summary.Lost.Hang) }},
	{"death_core_hours", Number, func(j *Job) cell { return hours(j.Summary.Lost.Death) }},
	{"waiting_core_hours", Number, func(j *Job) cell { return hours(j.Summary.Lost.Waiting) }},
	{"from_summary", Boolean, func(j *Job) cell { return boolean(j.Source == nil) }},
	{"state_only", Boolean, func(j *Job) cell { return boolean(j.Summary.StateOnly) }},
	{"path", Text, func(j *Job) cell { return prose(j.Path) }},
})

func ifSet[T any](value *T, cellOf func(*T) cell) cell {
	if value == nil {
		return cell{}
	}
	return cellOf(value)
}

func efficiency(cellOf func(*trace.Efficiency) cell) func(*Job) cell {
	return func(j *Job) cell { return ifSet(j.Summary.Efficiency, cellOf) }
}

func hours(seconds float64) cell { return number(seconds / time.Hour.Seconds()) }

// prose is for text that may hold any bytes, while Parquet's must be UTF-8, and CSV may go to a terminal.
func prose(lines ...string) cell {
	return text(term.Safe(strings.ToValidUTF8(strings.Join(lines, betweenPhrases), "\uFFFD")))
}

type finding struct {
	report.Finding
	position int
}

var findings = define("findings", false, []field[finding]{
	{"position", Integer, func(f *finding) cell { return integer(f.position) }},
	{"kind", Text, func(f *finding) cell { return text(f.Kind) }},
	{"severity", Text, func(f *finding) cell { return text(f.Severity) }},
	{"summary", Text, func(f *finding) cell { return prose(f.Summary.String()) }},
	{"death", Text, func(f *finding) cell { return text(f.Death) }},
	{"hosts", Text, func(f *finding) cell { return list(f.Hosts, betweenNames) }},
	{"links", Text, func(f *finding) cell { return linkList(f.Links) }},
	{"culprits", Text, func(f *finding) cell { return rankList(f.Culprits) }},
	{"waiting", Text, func(f *finding) cell { return rankList(f.Waiting) }},
	{"call", Text, func(f *finding) cell { return text(f.Call) }},
	{"bytes", Integer, func(f *finding) cell { return integer(f.Bytes).when(f.Bytes > 0) }},
	{"site", Text, func(f *finding) cell { return prose(f.Site) }},
	{"user_site", Text, func(f *finding) cell { return prose(f.UserSite) }},
	{"seconds_saved", Number, func(f *finding) cell { return number(f.SecondsSaved).when(f.SecondsSaved > 0) }},
	{"evidence", Text, func(f *finding) cell { return prose(report.Lines(f.Evidence)...) }},
	{"advice", Text, func(f *finding) cell { return prose(report.Lines(f.Advice)...) }},
})

func (w *Writer) addFindings(job *Job) {
	if job.Source != nil {
		for i, f := range job.Source.Report.Findings {
			findings.add(w, &finding{f, i + 1})
		}
		return
	}
	for i, brief := range job.Summary.Findings {
		f := report.Finding{Kind: report.Kind(brief.Kind), Severity: report.Severity(brief.Severity), Hosts: brief.Hosts, Links: brief.Links, SecondsSaved: brief.SecondsSaved}
		if i == 0 && brief.Kind == job.Summary.Kind {
			f.Summary, f.Death = report.Text(job.Summary.Verdict), report.Death(job.Summary.Death)
		}
		findings.add(w, &finding{f, i + 1})
	}
}

func linkList(links []trace.Link) cell {
	names := make([]string, len(links))
	for i, link := range links {
		names[i] = link.Host + " " + link.Device
	}
	return list(names, betweenNames)
}

// rankList writes sorted ranks as --ranks takes them.
func rankList(ranks []int32) cell {
	var spans export.Ranks
	for _, rank := range ranks {
		if last := len(spans) - 1; last >= 0 && spans[last][1] == rank-1 {
			spans[last][1] = rank
		} else {
			spans = append(spans, [2]int32{rank, rank})
		}
	}
	return text(spans.String())
}
