// Package export_test exports real jobs to a real Jaeger, to "go tool pprof" and to Chromium.
package export_test

import (
	"encoding/json"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"mpitrace/internal/test/mpitest"
)

const grpc = "OTEL_EXPORTER_OTLP_PROTOCOL=grpc"

func export(t *testing.T, format, trace string, flags ...string) mpitest.Cmd {
	return mpitest.Mpitrace(t, "export", "--format", format).Arg(flags...).Arg(trace)
}

// exportFile returns the path of what an export wrote.
func exportFile(t *testing.T, format, trace string, flags ...string) string {
	path := filepath.Join(mpitest.Dir(t), "with a space."+format)
	export(t, format, trace, "-o", path).Arg(flags...).OK(t)
	return path
}

func wantIn(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}

func TestHungJob(t *testing.T) {
	j, lib, began := startJaeger(t), mpitest.OpenMPI4, time.Now()
	run := lib.Mpirun(t, 2, lib.Compile(t, "testdata/cases/send_past_eager.c")).
		Traced(t, "--stall-after", "1s", "--kill-on-stall", "--otlp", j.http).Run(t).WantStatus(t, 124)
	report := run.Analyze(t).WantOutcome(t, "hung")

	t.Run("jaeger", func(t *testing.T) {
		for name, sender := range map[string]*mpitest.Result{
			"--otlp": run,
			"http":   export(t, "otlp", run.Trace(), "--endpoint", j.http).OK(t),
			"grpc":   export(t, "otlp", run.Trace()).With(grpc, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="+j.grpc).OK(t),
		} {
			t.Run(name, func(t *testing.T) { checkHungSpans(t, j.fetch(t, sender), report, began) })
		}
	})
	t.Run("Jaeger's UI is not an endpoint", func(t *testing.T) {
		export(t, "otlp", run.Trace(), "--endpoint", j.query).Run(t).WantStatus(t, 2).WantOutput(t, "port 4318")
	})
	t.Run("pprof", func(t *testing.T) { checkProfile(t, run.Trace(), report, "send_past_eager.c:") })
	t.Run("browser", func(t *testing.T) {
		p := openPage(t, exportFile(t, "html", run.Trace()))
		wantIn(t, p.text("#verdict"), "HUNG", "DEADLOCK", "MPI_Send")
		wantIn(t, evaluate[string](p, `document.querySelector("#graph").textContent`), "MPI_Send", "send_past_eager.c:")
		p.zoom(0.9)
		wantIn(t, p.click(0.9), "MPI_Send", "rank 1", "send_past_eager.c:", "returned")
		p.do(chromedp.Click(chromedp.CSS("button[value=stuck]")))
	})
}

func checkHungSpans(t *testing.T, all spans, report *mpitest.Report, began time.Time) {
	stuck := all.where(func(s *span) bool { return s.tag("error") == "true" && s.OperationName == "MPI_Send" })
	if len(stuck) != 2 {
		t.Fatalf("%d error spans of MPI_Send, want 2", len(stuck))
	}
	for _, s := range stuck {
		wantIn(t, s.tag("otel.status_description"), "deadlock", report.Findings[0].Summary)
		wantIn(t, s.tag("code.file.path"), "send_past_eager.c")
		rank := all.referred(s, "CHILD_OF")[0]
		job := all.referred(rank, "CHILD_OF")[0]
		if rank.OperationName != "rank "+s.tag("mpi.rank") || job.OperationName != "job hung (deadlock: ranks 0-1)" || len(job.References) > 0 {
			t.Errorf("the call is nested in %q and %q", rank.OperationName, job.OperationName)
		}
		for _, key := range []string{"mpi.bytes", "mpi.peer", "mpi.tag", "mpi.communicator", "host.name", "code.line.number"} {
			if s.tag(key) == "" {
				t.Errorf("the stuck call has no %s", key)
			}
		}
		if start := time.UnixMicro(s.StartTime); start.Before(began) || start.After(time.Now()) || s.Duration < 900_000 {
			t.Errorf("the stuck call began at %s and took %dµs, in a test that began at %s", start, s.Duration, began)
		}
	}
	receives := all.where(func(s *span) bool { return s.OperationName == "MPI_Recv" })
	if len(receives) == 0 || uint64(len(receives)) != report.Function("MPI_Recv").Calls {
		t.Errorf("%d spans of MPI_Recv, and analyze counts %d", len(receives), report.Function("MPI_Recv").Calls)
	}
	for _, receive := range receives {
		sends := all.referred(receive, "FOLLOWS_FROM")
		if len(sends) != 1 || sends[0].tag("mpi.rank") != receive.tag("mpi.peer") || sends[0].tag("mpi.bytes") != receive.tag("mpi.bytes") {
			t.Errorf("the receive %+v links to %+v", receive, sends)
		}
	}
}

func TestLAMMPS(t *testing.T) {
	j := startJaeger(t)
	run := mpitest.LAMMPS(t, 2, 250).Traced(t).OK(t)
	report := run.Analyze(t).WantHealthy(t, mpitest.UnderLoad()...)

	t.Run("jaeger", func(t *testing.T) {
		folded := export(t, "otlp", run.Trace(), "--endpoint", j.http).OK(t).WantOutput(t, "are folded into summary spans")
		if all := j.fetch(t, folded); len(all) > 2000 {
			t.Errorf("%d spans", len(all))
		} else {
			checkEveryCall(t, all, report)
		}
		checkEveryCall(t, j.fetch(t, export(t, "otlp", run.Trace(), "--endpoint", j.grpc, "--max-spans", "9000").With(grpc).OK(t)), report)
	})
	t.Run("pprof", func(t *testing.T) { checkProfile(t, run.Trace(), report, "LAMMPS_NS::") })
	t.Run("tables", func(t *testing.T) { checkTables(t, run.Trace(), report) })
	t.Run("dump", func(t *testing.T) {
		var calls uint64
		for line := range strings.Lines(mpitest.Mpitrace(t, "dump", "--json", run.Trace()).OK(t).Stdout) {
			var record struct {
				Record string
				Polls  uint64 `json:"failed_polls"`
			}
			if mpitest.Must(t, json.Unmarshal([]byte(line), &record)); record.Record == "call" {
				calls += max(record.Polls, 1)
			}
		}
		if calls != report.Calls {
			t.Errorf("dump has %d calls, and analyze %d", calls, report.Calls)
		}
		head := mpitest.Mpitrace(t, "dump", run.Trace()).Under("sh", "-c", `"$@" | head -n 1`, "sh").OK(t)
		if head.Stderr != "" || !strings.HasPrefix(head.Stdout, "run ") {
			t.Errorf("through head: %s", head)
		}
	})
	t.Run("browser", func(t *testing.T) {
		p := openPage(t, exportFile(t, "html", run.Trace()))
		wantIn(t, p.text("#matrix"), "Traffic")
		wantIn(t, p.text("#bandwidth"), "MPI_Send")
		p.do(chromedp.Click(chromedp.CSS("#sites th:nth-child(3) button")))
		counts := evaluate[[]float64](p, `[...document.querySelectorAll("#sites td:nth-child(3)")].map(cell => -cell.dataset.value)`)
		if len(counts) < 10 || !slices.IsSorted(counts) {
			t.Errorf("sorted by calls, the table has %v", counts)
		}
	})
}

// checkEveryCall checks that each call is in one span or summary, and that some receives have links.
func checkEveryCall(t *testing.T, all spans, report *mpitest.Report) {
	var calls uint64
	links := 0
	for _, s := range all {
		if s.tag("mpitrace.summary") == "true" {
			n, _ := strconv.ParseUint(s.tag("mpi.calls"), 10, 64)
			calls += n
		} else if strings.HasPrefix(s.OperationName, "MPI_") && s.tag("mpitrace.samples") == "" {
			calls++
			links += len(s.References) - 1
		}
		if s.tag("error") != "" {
			t.Errorf("%s is an error", s.OperationName)
		}
	}
	if calls != report.Calls || links == 0 {
		t.Errorf("the spans hold %d calls and %d links; analyze counts %d calls", calls, links, report.Calls)
	}
}

func checkProfile(t *testing.T, trace string, report *mpitest.Report, caller string) {
	profile := exportFile(t, "pprof", trace)
	for _, sample := range []struct {
		name, unit string
		want       func(mpitest.Function) float64
	}{
		{"time", "ns", func(f mpitest.Function) float64 { return f.Seconds * 1e9 }},
		{"calls", "count", func(f mpitest.Function) float64 { return float64(f.Calls) }},
		{"bytes", "B", func(f mpitest.Function) float64 { return float64(f.Bytes) }},
	} {
		top := mpitest.Command("go", "tool", "pprof", "-top", "-lines", "-nodefraction=0", "-sample_index="+sample.name, "-unit="+sample.unit, profile).
			Within(5 * time.Minute).OK(t).Stdout // Go builds the tool on first use
		wantIn(t, top, caller)
		flat := map[string]float64{}
		for line := range strings.Lines(top) {
			if columns := strings.Fields(line); len(columns) == 6 {
				flat[columns[5]], _ = strconv.ParseFloat(strings.TrimSuffix(columns[0], sample.unit), 64)
			}
		}
		for _, f := range report.Functions {
			if math.Abs(flat[f.Name]-sample.want(f)) > 1 {
				t.Errorf("%s of %s: pprof has %v, and analyze %v", sample.name, f.Name, flat[f.Name], sample.want(f))
			}
		}
	}
}

func TestNetworkEventsLandOnTheStuckCall(t *testing.T) {
	j, lib, lab := startJaeger(t), mpitest.OpenMPI4, mpitest.NewLab(t, 2, 1)
	lab.Fault(t, "offload", "h1", 0)
	run := lab.Mpirun(t, lib, 2, lib.Compile(t, "examples/bcast.c"), "16").
		Traced(t, "--stall-after", "3s", "--kill-on-stall").Run(t).WantStatus(t, 124)

	all := j.fetch(t, export(t, "otlp", run.Trace(), "--endpoint", j.http).OK(t))
	root := all.where(func(s *span) bool { return s.tag("mpi.returned") == "false" && s.tag("mpi.rank") == "0" })
	if len(root) != 1 || root[0].OperationName != "MPI_Bcast" {
		t.Fatalf("rank 0 is stuck in %+v", root)
	}
	wantIn(t, root[0].tag("mpitrace.verdict"), "network-stall", "h1")
	if !slices.ContainsFunc(root[0].Logs, func(log struct{ Fields []tag }) bool { return lookup(log.Fields, "event") == "timeout" }) {
		t.Errorf("no timeout among %+v", root[0].Logs)
	}
	perfetto, err := os.ReadFile(exportFile(t, "perfetto", run.Trace()))
	mpitest.Must(t, err)
	wantIn(t, string(perfetto), `"network of h1"`, `"name":"timeout"`, `"MPI_Bcast (stuck)"`)
}

func TestExecSendsItsJob(t *testing.T) {
	j, lib := startJaeger(t), mpitest.OpenMPI4
	rank := mpitest.Mpitrace(t, "exec", "--otlp", j.http, "--", lib.Compile(t, "examples/bcast.c"), "1")
	lib.Mpirun(t, 2, rank.Args...).OK(t)
	mpitest.Eventually(t, time.Minute, "Jaeger knows the program", func() bool {
		response, err := http.Get(j.query + "/api/services")
		mpitest.Must(t, err)
		defer response.Body.Close()
		services, _ := io.ReadAll(response.Body)
		return strings.Contains(string(services), "bcast")
	})
}

func TestRunningJob(t *testing.T) {
	lib := mpitest.OpenMPI4
	job := lib.Mpirun(t, 2, lib.Compile(t, "examples/stuck.c")).Traced(t, "--stall-after", "1s").Start(t)
	job.WaitFor(t, "rank-outside-mpi")
	calls := mpitest.Mpitrace(t, "dump", "--ranks", "0", job.Trace()).OK(t).WantOutput(t, "running=true", "call=MPI_Bcast", "returned=false")
	if strings.Contains(calls.Stdout, "rank=1 thread=") {
		t.Errorf("with --ranks 0: %s", calls)
	}
	for _, format := range []string{"html", "otlp", "perfetto"} {
		export(t, format, job.Trace(), "-o", "-").OK(t).WantOutput(t, "rank-outside-mpi", "await_restart_file")
	}
}

func TestDeadEndpointLeavesTheJobsStatus(t *testing.T) {
	lib, closed := mpitest.MPICH4, "http://"+freeAddresses(t, 1)[0]
	run := lib.Mpirun(t, 2, lib.Compile(t, "examples/bcast.c"), "1").Traced(t, "--otlp", closed).OK(t).WantOutput(t, "connection refused")
	export(t, "otlp", run.Trace(), "--endpoint", closed).Run(t).WantStatus(t, 2).WantOutput(t, closed, "connection refused")
}
