package export_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/export"
	"mpitrace/export/html"
	"mpitrace/export/internal/exporttest"
	"mpitrace/export/otlp"
	"mpitrace/export/perfetto"
	"mpitrace/export/pprof"
	"mpitrace/export/tables"
	"mpitrace/internal/present/textreport"
	"mpitrace/internal/present/words"
	"mpitrace/internal/test/randomjob"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

const mebibyte = 1 << 20

// halos has each MPI_Waitall end a send and a receive of 1 MiB. Two sites broadcast the same size at
// different speeds, and rank 1 is late.
func halos() *tracetest.Job {
	job := tracetest.New(2).OnHosts(2)
	for r := range job.All {
		for range 5 {
			r.Run(time.Duration(1+r.ID)*200*time.Millisecond, "smooth app.c:5")
			r.Run(time.Duration(1+r.ID)*100*time.Millisecond, "save app.c:6").Blocked("write", "/out")
			r.Wait(r.Irecv(1-r.ID, 0, 4*mebibyte).At("halo app.c:10"), r.Isend(1-r.ID, 0, mebibyte).At("halo app.c:11")).At("halo app.c:12")
			r.Bcast(0, mebibyte).At("near app.c:20").Takes(20 * time.Millisecond)
			r.Bcast(0, mebibyte).At("far app.c:21").Takes(80 * time.Millisecond)
			r.Allreduce(8).At("norm app.c:30")
		}
	}
	return job
}

func stories() map[string]*tracetest.Job {
	hung, polling := halos(), halos()
	hung.Rank(0).Bcast(0, 150*mebibyte).At("near app.c:20").Hang()
	hung.Rank(1).Doing(trace.Computing, "solve app.c:50")
	polling.Rank(0).OnRequests("MPI_Test", polling.Rank(0).Irecv(1, 1, 8)).At("poll app.c:40").Hang()
	polling.Rank(1).Recv(0, 1, 8).At("listen app.c:41").Hang()
	return map[string]*tracetest.Job{
		"completed": halos().Finalize(), "hung": hung, "polling": polling,
		"random": randomjob.New(1, 100, true).Run().Story().Finalize(),
	}
}

// summed adds up calls by function and site, after a change that blanks what is not compared.
func summed(calls []call, blank func(*call)) map[[2]string]call {
	sums := map[[2]string]call{}
	for _, c := range calls {
		blank(&c)
		sum := sums[[2]string{c.name, c.site}]
		sums[[2]string{c.name, c.site}] = call{c.name, c.site, sum.calls + c.calls, sum.bytes + c.bytes, sum.time + c.time, sum.waiting + c.waiting}
	}
	return sums
}

func wantSame(t *testing.T, output string, gotCalls, wantCalls []call, blank func(*call)) {
	t.Helper()
	got, want := summed(gotCalls, blank), summed(wantCalls, blank)
	if len(got) != len(want) || len(want) == 0 {
		t.Errorf("%s has %d sums, want %d", output, len(got), len(want))
	}
	for key, w := range want {
		// Outputs round each call's times to nanoseconds.
		g, rounding := got[key], time.Duration(2*min(w.calls, 100))
		if g.calls != w.calls || g.bytes != w.bytes || (g.time-w.time).Abs() > rounding || (g.waiting-w.waiting).Abs() > rounding {
			t.Errorf("%s has %+v, want %+v", output, g, w)
		}
	}
}

func wantIn(t *testing.T, output, text, phrase string) {
	t.Helper()
	if !strings.Contains(text, oneLine(phrase)) {
		t.Errorf("%s lacks %q", output, phrase)
	}
}

func fullText(w io.Writer, source export.Source) ([]string, error) {
	return nil, textreport.Full(w, source.Report)
}

func TestAllOutputsGiveTheSameFigures(t *testing.T) {
	for name, story := range stories() {
		t.Run(name, func(t *testing.T) {
			opened := story.Open(t)
			source := exporttest.Source(t, opened.Jobs[0])
			of := func(write func(io.Writer, export.Source) ([]string, error)) string {
				output, _ := written(t, write, source)
				return output
			}
			analysis := decode[jsonReport](string(must(json.Marshal(source.Report))))
			text, page, spans := oneLine(of(fullText)), of(html.Write), of(otlp.Write)
			sites, dumped, drawn := fromJSON(analysis.Timeline.Sites), dumpedCalls(of(dumper(opened))), perfettoCalls(of(perfetto.Write))

			whole := func(*call) {}
			wantSame(t, "the page's table", htmlSums(page), sites, whole)
			wantSame(t, "pprof", pprofSums(of(pprof.Write)), sites, whole)
			wantSame(t, "JSON's functions", fromJSON(analysis.Functions), sites, func(c *call) { c.site, c.waiting = "", 0 })
			// A wait has the bytes of its operations, which sums count under the calls that described them.
			wantSame(t, "Perfetto", drawn, sites, func(c *call) { c.bytes = 0 })
			wantSame(t, "OTLP", otlpCalls(spans), drawn, whole)
			wantSame(t, "the dump", dumped, drawn, func(c *call) { c.waiting = 0 })
			for _, format := range []tables.Format{tables.Parquet, tables.CSV} {
				read, _ := exporttest.Tables(t, format, source)
				wantSame(t, "the table totals", tableCalls(read["totals"]), sites, whole)
				wantSame(t, "the table calls", tableCalls(read["calls"]), drawn, whole)
				checkTables(t, read, source.Report)
			}

			for _, f := range analysis.Functions {
				wantIn(t, "the text", text, fmt.Sprint(f.Name, " ", words.Number(f.Calls), " ", words.Size(f.Bytes), " ", words.Seconds(f.Seconds)))
			}
			for _, f := range analysis.Findings {
				for _, line := range append(append(f.Evidence, f.Advice...), f.Summary) {
					wantIn(t, "the text", text, line)
					wantIn(t, "the page", strings.ToLower(htmlText(page)), strings.ToLower(line))
					wantIn(t, "OTLP", oneLine(fmt.Sprint(decode[any](spans))), line)
				}
			}
			checkClosingSummary(t, opened.Jobs[0], source.Report, text)
			checkStoredSummary(t, opened, source.Report)
			origin := "run on " + string(trace.MakeHostList(source.Report.HostNames)) + ", from 2025-03-01 12:00:00 UTC"
			wantIn(t, "the text", text, origin)
			wantIn(t, "the page", htmlText(page), origin)
			if name == "completed" {
				wantIn(t, "the page", htmlText(page), "Parallel efficiency "+words.Percent(source.Report.Efficiency.Parallel, 1))
			}
			if name != "random" {
				checkHalos(t, analysis, text, page, dumped)
			}
		})
	}
}

// checkTables holds the tables that have no calls to the report.
func checkTables(t *testing.T, read map[string][]exporttest.Row, r *report.Report) {
	t.Helper()
	if job := read["jobs"][0]; job["outcome"] != string(r.Outcome) || decode[float64](job["seconds"]) != r.Seconds ||
		r.Efficiency != nil && decode[float64](job["parallel_efficiency"]) != r.Efficiency.Parallel {
		t.Errorf("the table jobs has %v", job)
	}
	if len(read["findings"]) != len(r.Findings) {
		t.Fatalf("the table findings has %v", read["findings"])
	}
	for i, f := range r.Findings {
		for _, line := range report.Lines(slices.Concat(f.Evidence, f.Advice, []report.Statement{f.Summary})) {
			wantIn(t, "the table findings", oneLine(fmt.Sprint(read["findings"][i])), line)
		}
	}
	var received int64
	for _, m := range read["messages"] {
		received += m.Int("bytes")
	}
	if sent := r.Timeline.Traffic.Bytes; len(sent) == 2 && uint64(received) != sent[0][1]+sent[1][0] {
		t.Errorf("the table messages has %d bytes, and the traffic is %d", received, sent)
	}
	sampled := map[string]time.Duration{}
	for _, s := range read["samples"] {
		sampled[s["function"]] += time.Duration(s.Int("weight_ns"))
	}
	for _, f := range r.Profile {
		if got := sampled[f.Function]; (got - nanos(f.Seconds)).Abs() > time.Microsecond {
			t.Errorf("the table samples has %v in %s, want %+v", got, f.Function, f)
		}
	}
}

// checkClosingSummary wants all that a recording says from the state to be in the full report too.
func checkClosingSummary(t *testing.T, job *trace.Job, full *report.Report, text string) {
	t.Helper()
	brief := must(analyze.Job(job, analyze.Options{StateOnly: true}))
	shared := func(r *report.Report) []any { return []any{r.Time, r.Efficiency, r.PeakMemory, r.Profile, r.Sampling} }
	if !reflect.DeepEqual(shared(brief), shared(full)) {
		t.Errorf("the state gives %s, and the history %s", must(json.Marshal(shared(brief))), must(json.Marshal(shared(full))))
	}
	var closing strings.Builder
	_ = textreport.Summary(&closing, brief, "run.trace")
	figures := regexp.MustCompile(`\d+% [\w/]+`).FindAllString(closing.String(), -1)
	for _, figure := range figures {
		wantIn(t, "the text", text, figure)
	}
	if full.Outcome != report.Completed {
		return
	}
	if len(figures) < 6 {
		t.Errorf("the closing summary lacks figures:\n%s", &closing)
	}
	if got, want := full.Time.MPI/full.Time.Seconds, full.Timeline.MPISeconds/full.Timeline.Seconds; math.Abs(got-want) > 0.001 {
		t.Errorf("MPI's share is %.4f in the summary, and %.4f in the timeline", got, want)
	}
}

// checkStoredSummary wants what a summary shares with the JSON report to be equal, once it is read back.
func checkStoredSummary(t *testing.T, opened *trace.Trace, full *report.Report) {
	t.Helper()
	file := must(trace.AppendSummaries([]byte(trace.Preamble), must(analyze.Summaries(opened, analyze.Options{}))))
	stored := must(trace.ReadSummaries(bytes.NewReader(file), int64(len(file))))[0]
	got, want := decode[map[string]any](string(must(json.Marshal(stored)))), decode[map[string]any](string(must(json.Marshal(full))))
	want["lost"] = want["lost_core_seconds"]
	for _, key := range strings.Fields("job program command seconds ranks cores hosts outcome efficiency lost") {
		if !reflect.DeepEqual(got[key], want[key]) {
			t.Errorf("the summary's %s is %v, and the report's %v", key, got[key], want[key])
		}
	}
	if stored.Started != full.Started.UnixNano() || !slices.Equal(stored.HostNames.Names(), slices.Sorted(slices.Values(full.HostNames))) {
		t.Errorf("the summary has %d on %s, and the report %v on %v", stored.Started, stored.HostNames, full.Started, full.HostNames)
	}
	if len(full.Findings) > 0 && (stored.Kind != string(full.Findings[0].Kind) || stored.Verdict != full.Findings[0].Summary.String()) {
		t.Errorf("the summary's verdict is %s: %s, and the report's %+v", stored.Kind, stored.Verdict, full.Findings[0])
	}
}

// checkHalos holds the outputs to figures that follow from the story.
func checkHalos(t *testing.T, analysis jsonReport, text, page string, dumped []call) {
	t.Helper()
	for output, calls := range map[string][]call{"the dump": dumped, "JSON's sizes": fromJSON(analysis.Timeline.Sizes)} {
		if got := summed(calls, func(*call) {})[[2]string{"MPI_Waitall", "halo (app.c:12)"}]; got.calls != 10 || got.bytes != 10*mebibyte {
			t.Errorf("%s has %+v, want 10 calls of 1 MiB", output, got)
		}
	}
	if got := htmlSizes(page, "MPI_Waitall"); !slices.Equal(got, []string{"1 MiB"}) {
		t.Errorf("the page's timeline has waits of %q, want 1 MiB", got)
	}
	sums := summed(fromJSON(analysis.Timeline.Sites), func(c *call) { c.site = "" })
	for name, want := range map[string]int64{"MPI_Irecv": 10 * mebibyte, "MPI_Isend": 10 * mebibyte, "MPI_Waitall": 0} {
		if got := sums[[2]string{name, ""}].bytes; got != want {
			t.Errorf("the sites of %s have %d bytes, want %d", name, got, want)
		}
	}
	rate := words.Rate(mebibyte / (50 * time.Millisecond).Seconds())
	wantIn(t, "the text", text, "50ms "+rate)
	wantIn(t, "the page", htmlText(page), "MPI_Bcast: "+rate+" at 1 MiB")
}

func TestAnUnreadableNetworkLogIsReportedAndPassedOver(t *testing.T) {
	story := exporttest.Story()
	host := story.Host(0)
	spoiled := &trace.NetworkLog{From: host.Time(0), To: host.Time(time.Second), Lost: 12345}
	host.NetworkLogs = slices.Insert(host.NetworkLogs, 0, spoiled)
	path := story.Write(t)
	opened := must(trace.Open(path))
	defer func() { _ = opened.Close() }()
	// Checksums are tested on opening, so the damage comes after that.
	file, chunk := must(os.ReadFile(path)), must(trace.AppendRecord(nil, spoiled, opened.Jobs[0].Hosts[0].Part, 0))
	at := bytes.Index(file, chunk)
	if at < 0 {
		t.Fatal("the trace lacks the log")
	}
	file[at+len(chunk)-1]++
	if err := os.WriteFile(path, file, 0o600); err != nil {
		t.Fatal(err)
	}
	source := exporttest.Source(t, opened.Jobs[0])
	for name, write := range map[string]func(io.Writer, export.Source) ([]string, error){
		"HTML": html.Write, "OTLP": otlp.Write, "Perfetto": perfetto.Write, "dump": dumper(opened),
	} {
		output, notices := written(t, write, source)
		if told := strings.Join(notices, "\n"); strings.Count(told, "is unreadable") != 1 || !strings.Contains(told, "h1") {
			t.Errorf("%s tells the user %q", name, notices)
		}
		if !strings.Contains(output, "is unreadable") || !strings.Contains(output, "MPI_Bcast") || name != "HTML" && !strings.Contains(output, "timeout") {
			t.Errorf("%s lacks the warning, the calls or the next log", name)
		}
	}
}
