package html

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/export"
	"mpitrace/export/internal/digest"
	text "mpitrace/internal/present/textreport"
	"mpitrace/internal/present/words"
)

// DefaultBudget is how many calls the timeline draws singly. With the other limits here it keeps
// the page under 10 MB.
const DefaultBudget = 100_000

const (
	mostNetworkEvents = 5000
	mostSites         = 500
	mostFindings      = 40
)

// reportPage is what report.tmpl shows.
type reportPage struct {
	verdict
	Program, Origin string
	Selection       string
	Stretch         string // that the history covers
	HistoryCut      bool
	Graph           *graph
	Timeline        *timeline
	Matrix          *matrix
	Bandwidth       *chart
	Sites           []siteRow
	OmittedSites    int
	Output          []string
}

// verdict is the top of any page.
type verdict struct {
	Badge, Tone string
	Headline    string // without one, Lead takes its place
	Details     []string
	Lead        *report.Finding
	Others      []report.Finding
	Figures     []figure
	Notices     []string
}

// Write writes the report of a job. It returns what the user should be told.
func Write(w io.Writer, source export.Source) (notices []string, err error) {
	job, err := digest.New(source)
	if err != nil {
		return nil, err
	}
	network := job.Network(mostNetworkEvents)
	totals := job.Totals(true)
	kept, err := job.Pick(cmp.Or(source.Budget, DefaultBudget), network, totals.Add)
	if err != nil {
		return nil, err
	}
	page := reportPage{
		verdict: verdictOf(job), Program: job.Report.Program, Origin: text.Origin(job.Report),
		Stretch: job.Report.Stretch(), HistoryCut: job.Report.HistoryCut, Output: job.Report.Output,
		Selection: job.String(), Graph: newGraph(job.Report), Timeline: newTimeline(job),
		Matrix: newMatrix(job.Report), Bandwidth: bandwidthChart(bandwidths(job.Report.Timeline.TransfersBySize())),
	}
	notices = job.Replay(kept, page.Timeline).Notices("the timeline's shading", network)
	page.Timeline.finish(network)
	sites := siteRows(job, totals)
	page.Sites, page.OmittedSites = sites[:min(len(sites), mostSites)], max(len(sites)-mostSites, 0)
	page.Notices = slices.Concat(notices, job.Report.Problems)
	return notices, render(w, "report.tmpl", page)
}

func verdictOf(job *digest.Job) verdict {
	analysis := job.Report
	status, _ := text.Status(analysis)
	v := verdict{Badge: strings.ToLower(status), Tone: "good", Figures: figuresOf(analysis)}
	v.setFindings(analysis.Findings)
	if lines := text.Headline(analysis); len(analysis.Places) > 0 && v.Lead != nil && text.HasCause(analysis) {
		v.Details = lines
	} else if len(analysis.Places) > 0 {
		v.Headline, v.Details = lines[0], lines[1:]
	} else if v.Lead == nil {
		v.Headline, v.Details = text.NoProblem(analysis), []string{text.Scope(analysis)}
	} else if analysis.Partial {
		v.Headline = lines[0]
	}
	if analysis.Partial {
		v.Badge, v.Details = v.Badge+", partial trace", append(v.Details, analysis.Problems[0])
	}
	v.Details = append(v.Details, text.OtherJobs(analysis)...)
	switch {
	case analysis.Outcome == report.Hung || analysis.Outcome == report.Failed:
		v.Tone = string(report.Error)
	case analysis.Partial && v.Lead == nil:
		v.Tone = string(report.Warning)
	case analysis.Outcome == report.Running && v.Lead == nil:
		v.Tone = string(report.Note)
	}
	return v
}

func (v *verdict) setFindings(findings []report.Finding) {
	v.Others = findings[:min(len(findings), mostFindings)]
	if len(findings) > 0 && findings[0].Severity != report.Note {
		v.Lead, v.Others, v.Tone = &findings[0], v.Others[1:], string(findings[0].Severity)
	}
}

func figuresOf(analysis *report.Report) []figure {
	figures := []figure{
		{"Ranks", words.Number(analysis.Ranks)}, {"Hosts", words.Number(analysis.Hosts)},
		{"Duration", words.Seconds(analysis.Seconds)}, {"MPI calls", words.Number(analysis.Calls)},
	}
	if t := analysis.Timeline; t.Seconds > 0 && analysis.Outcome == report.Completed {
		figures = append(figures, figure{"In MPI, once started" + text.Within(analysis), fmt.Sprintf("%.0f%%", 100*t.MPISeconds/t.Seconds)},
			figure{"Waiting for others" + text.Within(analysis), fmt.Sprintf("%.0f%%", 100*t.Waiting.Seconds/t.Seconds)})
	}
	if e := analysis.Efficiency; e != nil && analysis.Outcome == report.Completed {
		figures = append(figures, figure{"Parallel efficiency", words.Percent(e.Parallel, 1)})
	}
	var sources []string
	for i, had := range []bool{analysis.Sources.BPF, analysis.Sources.Sockets, analysis.Sources.NIC, analysis.Sources.RDMA} {
		if had {
			sources = append(sources, []string{"eBPF", "sockets", "NICs", "RDMA ports"}[i])
		}
	}
	return append(figures, figure{"Network seen through", cmp.Or(words.List(sources), "nothing")})
}

// siteRow is a line of the call-site table.
type siteRow struct {
	Call, Site string
	digest.Total
	Share float64 // percent of the longest Time
}

func siteRows(job *digest.Job, totals *digest.Totals) []siteRow {
	// Sites that read the same are copies that a compiler made, and share a row.
	byPlace := map[[2]string]siteRow{}
	for key, sum := range totals.Sums {
		place := [2]string{key.Func.String(), job.SiteName(key.Site)}
		t := byPlace[place].Total
		t.Calls, t.Bytes, t.Time = t.Calls+sum.Calls, t.Bytes+sum.Bytes, t.Time+sum.Time
		t.Waiting, t.Caused = t.Waiting+sum.Waiting, t.Caused+sum.Caused
		byPlace[place] = siteRow{Call: place[0], Site: place[1], Total: t}
	}
	rows := slices.SortedFunc(maps.Values(byPlace), func(a, b siteRow) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Site, b.Site), cmp.Compare(a.Call, b.Call))
	})
	for i := range rows {
		rows[i].Share = 100 * rows[i].Time.Seconds() / max(rows[0].Time, time.Nanosecond).Seconds()
	}
	return rows
}

// bandwidths has a curve for each of the functions and datatypes that moved the most bytes.
func bandwidths(transfers []report.Transfers) (curves []sizeCurve, legend []string) {
	moved := map[string]uint64{}
	for _, s := range transfers {
		if s.Bandwidth == 0 {
			continue
		}
		name := s.Call
		if s.Datatype != "" {
			name += " with " + digest.Text(s.Datatype)
		}
		i := slices.IndexFunc(curves, func(c sizeCurve) bool { return c.name == name })
		if i < 0 {
			i, curves = len(curves), append(curves, sizeCurve{name: name})
		}
		moved[name] += s.Bytes
		curves[i].points = append(curves[i].points, sizePoint{float64(s.Bytes / s.Calls), s.Bandwidth})
	}
	slices.SortStableFunc(curves, func(a, b sizeCurve) int { return cmp.Compare(moved[b.name], moved[a.name]) })
	curves = curves[:min(len(curves), seriesColours)]
	for i := range curves {
		curves[i].series, legend = i, append(legend, curves[i].name)
	}
	return curves, legend
}

// matrix is the Matrix of data.js.
type matrix struct {
	Labels   []string `json:"labels"`
	Bytes    []uint64 `json:"bytes"`
	Messages []uint64 `json:"messages"`

	RanksPerBin int `json:"-"`
}

// newMatrix returns nil if nothing was sent.
func newMatrix(analysis *report.Report) *matrix {
	traffic := analysis.Timeline.Traffic
	m := &matrix{Bytes: slices.Concat(traffic.Bytes...), Messages: slices.Concat(traffic.Messages...), RanksPerBin: traffic.RanksPerBin}
	if !slices.ContainsFunc(m.Messages, func(n uint64) bool { return n > 0 }) {
		return nil
	}
	for bin := range traffic.Bytes {
		first := bin * traffic.RanksPerBin
		m.Labels = append(m.Labels, rankLabel(int32(first), int32(min(first+traffic.RanksPerBin, analysis.Ranks)-1)))
	}
	return m
}

func rankLabel(first, last int32) string {
	if first == last {
		return fmt.Sprint("rank ", first)
	}
	return fmt.Sprintf("ranks %d-%d", first, last)
}
