package export_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"mpitrace/internal/spool"
	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

// prometheus is a real one on loopback. It scrapes a textfile through a real node exporter.
type prometheus struct {
	address, textfile string
	otlp              *receiver
}

func prometheusTool(t *testing.T, name string) mpitest.Cmd {
	return mpitest.Command(mpitest.NeedProgram(t, mpitest.Tool("prometheus", "usr", "bin", name))).Within(10 * time.Minute)
}

func startPrometheus(t *testing.T) prometheus {
	at, dir, textfiles := freeAddresses(t, 2), mpitest.Dir(t), mpitest.Dir(t)
	config := fmt.Sprintf(`
scrape_configs: [{job_name: node, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]
`, at[1])
	mpitest.Must(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600))
	prometheusTool(t, "prometheus-node-exporter").Arg("--web.listen-address", at[1],
		"--collector.disable-defaults", "--collector.textfile", "--collector.textfile.directory", textfiles).Start(t)
	prometheusTool(t, "prometheus").Arg("--web.listen-address", at[0], "--config.file", "prometheus.yml", "--storage.tsdb.path", "data").
		In(dir).Start(t).WaitFor(t, "ready to receive web requests")
	return prometheus{"http://" + at[0], filepath.Join(textfiles, "mpitrace.prom"), startReceiver(t)}
}

// want waits until a query gives one value, within rounding.
func (p prometheus) want(t *testing.T, query string, want float64) {
	t.Helper()
	var reply struct {
		Error string
		Data  struct{ Result []struct{ Value [2]any } }
	}
	defer func() {
		if t.Failed() {
			t.Logf("%s gave %+v", query, reply)
		}
	}()
	mpitest.Eventually(t, time.Minute, fmt.Sprint(query, " = ", want), func() bool {
		response, err := http.PostForm(p.address+"/api/v1/query", url.Values{"query": {query}})
		mpitest.Must(t, err)
		defer response.Body.Close()
		reply.Data.Result = nil
		if json.NewDecoder(response.Body).Decode(&reply) != nil || len(reply.Data.Result) != 1 {
			return false
		}
		got, err := strconv.ParseFloat(fmt.Sprint(reply.Data.Result[0].Value[1]), 64)
		return err == nil && math.Abs(got-want) <= 1e-6*want
	})
}

func lintTextfile(t *testing.T, path string) {
	t.Helper()
	text, err := os.ReadFile(path)
	mpitest.Must(t, err)
	lint := prometheusTool(t, "promtool").Arg("check", "metrics")
	lint.Stdin = string(text)
	lint.OK(t)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o644 {
		t.Errorf("the node exporter's user can't read %+v, %v", info, err)
	}
}

// spoolDeadlock adds a job that lost two of its four core-hours, and returns its folder.
func spoolDeadlock(t *testing.T, dir, run string) string {
	job, err := spool.Claim(dir, "made", run, false)
	mpitest.Must(t, err)
	data, err := trace.AppendSummaries([]byte(trace.Preamble), []trace.Summary{{
		Run: run, Job: "1", Ranks: 4, Cores: 4, Hosts: 1, Seconds: 3600, Outcome: "hung", Kind: "deadlock", Severity: "error",
		Lost: trace.CoreSeconds{Hang: 7200}, Efficiency: &trace.Efficiency{Parallel: 0.25, LoadBalance: 0.5, Communication: 0.5},
	}})
	mpitest.Must(t, err)
	mpitest.Must(t, job.WriteSummary(data))
	return filepath.Dir(job.Trace())
}

func TestMetricsReachPrometheus(t *testing.T) {
	p := startPrometheus(t)
	t.Run("a spool", p.testSpool)
	t.Run("jobs as they end", p.testJobs)
}

func (p prometheus) testSpool(t *testing.T) {
	dir := t.TempDir()
	mpitest.Must(t, os.Chmod(dir, 0o773|os.ModeSticky|os.ModeSetgid))
	cron := func() {
		run := mpitest.Mpitrace(t, "fleet", "--metrics", p.textfile, "--metrics-endpoint", p.otlp.url, dir).Under("sh", "-c", `umask 77; exec "$@"`, "sh").OK(t)
		if run.Output() != "" {
			t.Errorf("cron would mail %s", run)
		}
	}
	wantDeadlocks := func(n float64) {
		p.want(t, `mpitrace_jobs_total{outcome="hung", cause="deadlock"}`, n)
		p.want(t, `sum(mpitrace_lost_core_seconds_total) / 3600`, 2*n)
		p.otlp.wantSum(t, "mpitrace_jobs_total outcome=hung cause=deadlock", n)
		p.otlp.wantSum(t, "mpitrace_lost_core_seconds_total", 7200*n)
	}
	cron()
	wantDeadlocks(0)
	first := spoolDeadlock(t, dir, "00000000000a")
	spoolDeadlock(t, dir, "00000000000b")
	cron()
	mpitest.Must(t, os.RemoveAll(first))
	spoolDeadlock(t, dir, "00000000000c")
	cron()
	cron()
	wantDeadlocks(3)
	p.want(t, `sum(resets(mpitrace_jobs_total[1h]))`, 0)
	lintTextfile(t, p.textfile)

	manual, err := os.ReadFile(mpitest.Path("docs/metrics.md"))
	mpitest.Must(t, err)
	queries := regexp.MustCompile("```promql\n(.*)\n```").FindAllStringSubmatch(string(manual), -1)
	if len(queries) != 2 {
		t.Fatalf("the manual has the queries %q", queries)
	}
	p.want(t, fmt.Sprintf(`count(%s)`, queries[0][1]), 1)
	p.want(t, queries[1][1], 0.25)
}

func (p prometheus) testJobs(t *testing.T) {
	lib := mpitest.MPICH4
	healthy := lib.Compile(t, "examples/bcast.c")
	// Two users' jobs run at once, the second from inside its launcher.
	stuck := lib.Mpirun(t, 2, lib.Compile(t, "examples/stuck.c")).Traced(t, "--stall-after", "1s", "--kill-on-stall", "--metrics", p.textfile).Start(t)
	lib.Mpirun(t, 1, mpitest.Mpitrace(t, "exec", "--", healthy, "1").Args...).With("MPITRACE_METRICS=" + p.textfile).Unprivileged().OK(t)
	hung := stuck.Wait(t).WantStatus(t, 124)
	var report struct {
		Lost struct{ Hang float64 } `json:"lost_core_seconds"`
	}
	mpitest.Must(t, json.Unmarshal([]byte(mpitest.Mpitrace(t, "analyze", "--json", hung.Trace()).Run(t).Stdout), &report))
	if report.Lost.Hang <= 0 {
		t.Fatalf("the hung job lost %+v", report)
	}
	p.want(t, `sum(mpitrace_jobs_total{outcome="completed"})`, 1)
	p.want(t, `mpitrace_lost_core_seconds_total{loss="hang", cause="rank-outside-mpi"}`, report.Lost.Hang)

	sent := lib.Mpirun(t, 1, healthy, "1").Traced(t, "--metrics", p.otlp.url).OK(t)
	p.otlp.wantSum(t, "mpitrace_job_outcome outcome=completed", 1)
	for _, trace := range []string{sent.Trace(), hung.Trace(), hung.Trace()} {
		export(t, "prometheus", trace, "--endpoint", p.otlp.url).OK(t)
	}
	p.otlp.wantSum(t, "mpitrace_job_outcome", 2)
	p.otlp.wantSum(t, "mpitrace_job_lost_core_seconds loss=hang outcome=hung cause=rank-outside-mpi", report.Lost.Hang)
	export(t, "prometheus", hung.Trace(), "--endpoint", p.address).Run(t).WantStatus(t, 2).WantOutput(t, "404", "/api/v1/otlp")
	lintTextfile(t, exportFile(t, "prometheus", hung.Trace()))
}

func TestASilentReceiverOfMetricsLeavesTheJobAlone(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	mpitest.Must(t, err)
	defer silent.Close()
	lib := mpitest.MPICH4
	run := lib.Mpirun(t, 1, lib.Compile(t, "examples/bcast.c"), "1").Traced(t, "--metrics", "http://"+silent.Addr().String()).OK(t)
	run.WantOutput(t, "metrics were not exported", "took over 3s").Analyze(t)
}
