package export_test

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"mpitrace/analyze"
	"mpitrace/internal/test/mpitest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

// duckDB returns the lines of a query's answer, with | between cells.
func duckDB(t *testing.T, dir, query string) []string {
	t.Helper()
	const offline = "SET autoinstall_known_extensions = false; SET autoload_known_extensions = false; "
	program := mpitest.NeedProgram(t, mpitest.Tool("duckdb", "bin", "duckdb"))
	answer := mpitest.Command(program, "-init", os.DevNull, "-bail", "-list", "-noheader", "-c", offline+query).In(dir).OK(t).Stdout
	return strings.Split(strings.TrimSpace(answer), "\n")
}

// wantAnswer takes a pattern for each of the answer's first lines.
func wantAnswer(t *testing.T, dir, query string, patterns ...string) {
	t.Helper()
	lines := duckDB(t, dir, query)
	for i, pattern := range patterns {
		if i >= len(lines) || !regexp.MustCompile("^"+strings.ReplaceAll(pattern, "|", `\|`)+"$").MatchString(lines[i]) {
			t.Errorf("%s\ngave\n%s\nwant %q", query, strings.Join(lines, "\n"), patterns)
			return
		}
	}
}

// checkTables holds the tables of a real job that completed to its report.
func checkTables(t *testing.T, path string, report *mpitest.Report) {
	t.Helper()
	for _, format := range []string{"parquet", "csv"} {
		dir := mpitest.Dir(t)
		export(t, format, path, "-o", ".").In(dir).OK(t)
		var calls, bytes []string
		for _, f := range slices.SortedFunc(slices.Values(report.Functions), func(a, b mpitest.Function) int { return strings.Compare(a.Name, b.Name) }) {
			calls, bytes = append(calls, f.Name+"|"+strconv.FormatUint(f.Calls, 10)), append(bytes, f.Name+"|"+strconv.FormatUint(f.Bytes, 10))
		}
		query := strings.NewReplacer(".FORMAT", "."+format).Replace
		wantAnswer(t, dir, query("SELECT call, sum(calls) FROM 'calls.FORMAT' GROUP BY call ORDER BY call"), calls...)
		wantAnswer(t, dir, query("SELECT call, sum(bytes) FROM 'totals.FORMAT' WHERE calls > 0 GROUP BY call ORDER BY call"), bytes...)
		sent := report.Function("MPI_Send")
		wantAnswer(t, dir, query("SELECT count(*), sum(bytes) FROM 'messages.FORMAT' WHERE receive_call = 'MPI_Irecv'"),
			strconv.FormatUint(sent.Calls, 10)+"|"+strconv.FormatUint(sent.Bytes, 10))
	}
}

// uneven has rank 1 late by 0.2 s for each of 5 sums, and by 2 s more for the third.
func uneven(id string) *tracetest.Job {
	job := tracetest.New(2).OnHosts(2)
	job.ID = id
	for step := range 5 {
		job.Rank(0).Send(1, 0, 1000).At("halo app.c:10")
		job.Rank(1).Recv(0, 0, 1000).At("halo app.c:11")
		if job.Rank(1).Compute(200 * time.Millisecond); step == 2 {
			job.Rank(1).Compute(2 * time.Second)
		}
		for r := range job.All {
			r.Allreduce(8).At("norm app.c:30")
		}
	}
	return job.Finalize()
}

func place(t *testing.T, job *tracetest.Job, dir, name string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	mpitest.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	content, err := os.ReadFile(job.Write(t))
	mpitest.Must(t, err)
	mpitest.Must(t, os.WriteFile(path, content, 0o600))
	return path
}

// summarise puts a trace's summary beside it, as a spool has it.
func summarise(t *testing.T, path string, change func(*trace.Summary)) {
	t.Helper()
	opened, err := trace.Open(path)
	mpitest.Must(t, err)
	defer opened.Close()
	all, err := analyze.Summaries(opened, analyze.Options{})
	mpitest.Must(t, err)
	change(&all[0])
	content, err := trace.AppendSummaries([]byte(trace.Preamble), all)
	mpitest.Must(t, err)
	mpitest.Must(t, os.WriteFile(path+".summary", content, 0o644))
}

func TestTheManualsQueries(t *testing.T) {
	manual, err := os.ReadFile(mpitest.Path("docs/tables.md"))
	mpitest.Must(t, err)
	queries := regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(string(manual), -1)
	dir := mpitest.Dir(t)
	export(t, "parquet", place(t, uneven("job"), dir, "run.trace")).In(dir).OK(t)
	// Each job lasts an hour on 2 cores, and of its trace only the summary is left.
	for i, job := range []struct {
		day           int
		hosts, blamed string
	}{{1, "n[1-2]", "n2"}, {1, "n[2-3]", "n2"}, {2, "n[1-2]", ""}, {2, "n[1,3]", "n3"}, {2, "n[1,3]", ""}, {2, "n[1,3]", ""}} {
		path := place(t, uneven(strconv.Itoa(i)), dir, "spool/"+strconv.Itoa(i)+"/job.trace")
		summarise(t, path, func(s *trace.Summary) {
			s.User, s.Started, s.HostNames = "ada", time.Date(2026, time.March, job.day, 23, 0, 0, 0, time.UTC).UnixNano(), trace.HostList(job.hosts)
			s.Seconds, s.Cores, s.Kind, s.Findings, s.Lost = 3600, 2, "", nil, trace.CoreSeconds{}
			if job.blamed != "" {
				s.Kind, s.Lost.Hang = "network-stall", 5400
				s.Findings = []trace.SummaryFinding{{Kind: s.Kind, Severity: "error", Hosts: []string{job.blamed, "n1"}}}
			}
		})
		mpitest.Must(t, os.Remove(path))
	}
	export(t, "parquet", "spool", "-o", "site").In(dir).OK(t).WantOutput(t, "6 jobs, 6 from the summary alone")
	answers := [][]string{
		{`1|before|MPI_Allreduce|norm \(app.c:30\)|3\.000\d*`},
		{`h1|h2|halo \(app.c:10\)|5|5000`},
		{`MPI_Allreduce|norm \(app.c:30\)|[\d.]+|2200\.\d*|0\.4\d*`},
		{`2026-03-01|ada|network-stall|2|3.0`, `2026-03-02|ada|network-stall|1|1.5`},
		{`n2|3|2`, `n3|4|1`},
	}
	if len(queries) != len(answers) {
		t.Fatalf("the manual has %d queries, want %d", len(queries), len(answers))
	}
	for i, query := range queries {
		wantAnswer(t, dir, query[1], answers[i]...)
	}
}

// contents returns the files below a folder, and wants all of it to be private.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	mpitest.Must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		if content, err := os.ReadFile(path); err == nil {
			files[strings.TrimPrefix(path, dir+"/")] = string(content)
		}
		return nil
	}))
	return files
}

func TestASpoolIsExportedAgainAndAgain(t *testing.T) {
	dir := mpitest.Dir(t)
	again := export(t, "parquet", "spool", "-o", "site").In(dir)
	const counts = `SELECT job, from_summary, count(seq) FROM 'site/jobs/*/*.parquet' LEFT JOIN 'site/calls/*/*.parquet' USING (id) GROUP BY ALL ORDER BY job`
	first, second := place(t, uneven("a"), dir, "spool/a/job.trace"), place(t, uneven("b"), dir, "spool/b/job.trace")
	place(t, uneven("a"), dir, "spool/copy of a.trace")
	mpitest.Must(t, os.WriteFile(filepath.Join(dir, "spool", "cut.trace"), []byte("not a trace"), 0o600))
	for _, path := range []string{first, second} {
		summarise(t, path, func(*trace.Summary) {})
	}
	mpitest.Must(t, os.Remove(second))
	again.OK(t).WantOutput(t, "exported 2 jobs, 1 from the summary alone", "1 foreign")
	wantAnswer(t, dir, counts, "a|false|24", "b|true|0")

	before := contents(t, filepath.Join(dir, "site"))
	mpitest.Must(t, os.Remove(first))
	mpitest.Must(t, os.Remove(filepath.Join(dir, "spool", "copy of a.trace")))
	again.OK(t).WantOutput(t, "exported 0 jobs")
	if !maps.Equal(before, contents(t, filepath.Join(dir, "site"))) {
		t.Error("the pruning of a trace changed its tables")
	}

	mpitest.Must(t, os.RemoveAll(filepath.Dir(first)))
	place(t, uneven("b"), dir, "spool/b/job.trace")
	place(t, uneven("c"), dir, "spool/c.trace")
	again.OK(t).WantOutput(t, "exported 2 jobs\n")
	wantAnswer(t, dir, counts, "a|false|24", "b|false|24", "c|false|24")
	export(t, "csv", "spool", "-o", "all.csv").In(dir).OK(t)
	wantAnswer(t, dir, "SELECT string_agg(job ORDER BY job), typeof(min(started)) FROM 'all.csv'", "b,c|TIMESTAMP.*")

	edited, _ := filepath.Glob(filepath.Join(dir, "site/calls/*/*"))
	for _, path := range edited {
		mpitest.Must(t, os.WriteFile(path, []byte("mine"), 0o600))
	}
	before = contents(t, filepath.Join(dir, "site"))
	again.Arg("--ranks", "0").Run(t).WantStatus(t, 2).WantOutput(t, "won't replace", "left out 2 jobs")
	if !maps.Equal(before, contents(t, filepath.Join(dir, "site"))) {
		t.Error("edited files were replaced")
	}
}

func TestAPrivateTraceGivesItsSummary(t *testing.T) {
	mpitest.NeedRoot(t)
	dir := mpitest.Dir(t)
	summarise(t, place(t, uneven("a"), dir, "spool/a/job.trace"), func(*trace.Summary) {})
	export(t, "csv", "spool", "-o", "site").In(dir).Unprivileged().OK(t).WantOutput(t, "1 job, 1 from the summary alone")
	wantAnswer(t, dir, "SELECT from_summary, f.kind = j.kind, summary = verdict FROM 'site/jobs/*/*.csv' j JOIN 'site/findings/*/*.csv' f USING (id) WHERE position = 1", "true|true|true")
}

func TestTablesReplaceOnlyWhatTheyWrote(t *testing.T) {
	dir := mpitest.Dir(t)
	path, out := place(t, uneven("job"), dir, "run.trace"), filepath.Join(dir, "run.tables")
	csv := func(flags ...string) *mpitest.Result { return export(t, "csv", path, flags...).In(dir).Run(t) }
	csv().WantStatus(t, 0)
	mpitest.Must(t, os.WriteFile(filepath.Join(out, "notes.txt"), []byte("mine"), 0o600))
	csv("--ranks", "1").WantStatus(t, 0).WantOutput(t, "to run.tables")
	if files := contents(t, out); files["notes.txt"] != "mine" || strings.Count(files["calls.csv"], "\n") != 1+12 {
		t.Errorf("the second export left %q", files)
	}

	mpitest.Must(t, os.WriteFile(filepath.Join(out, "jobs.csv"), []byte("edited"), 0o600))
	before := contents(t, out)
	csv("-o", out).WantStatus(t, 2).WantOutput(t, "won't replace", "jobs.csv")
	csv("-o", filepath.Join(out, "jobs.csv")).WantStatus(t, 2).WantOutput(t, "won't replace")
	csv().WantStatus(t, 0).WantOutput(t, "to run.1.tables")
	csv("-o", out, "--ranks", "7").WantStatus(t, 2).WantOutput(t, "no rank among 7")
	export(t, "csv", path, "-o", "full").Under("prlimit", "--fsize=1000").In(dir).Run(t).WantStatus(t, 2).WantOutput(t, "cannot write full: file too large")
	if left, _ := os.ReadDir(dir); len(left) != 3 || !maps.Equal(before, contents(t, out)) {
		t.Errorf("failed exports left %v, or changed the folder", left)
	}
}

func TestWhatThePathOfATableMeans(t *testing.T) {
	dir, job := mpitest.Dir(t), uneven("=1+1")
	job.Rank(1).Exit(1)
	job.Run = &trace.Run{Status: 1, Outputs: []trace.Output{{Job: job.ID, Text: []byte("Traceback (most recent call last):\n  File \"a.py\", line 3, in <module>\nValueError: hunter2\n")}}}
	path := place(t, job, dir, "run.trace")
	run := func(flags ...string) *mpitest.Result {
		return mpitest.Mpitrace(t, "export", path).Arg(flags...).In(dir).Run(t)
	}
	for name, table := range map[string]string{"out.csv": "calls", "My-Messages.CSV": "messages", "jobs.parquet": "jobs"} {
		run("-o", name).WantStatus(t, 0).WantOutput(t, "the table "+table)
	}
	wantAnswer(t, dir, "SELECT job FROM 'jobs.parquet'", `=1\+1`)
	run("-f", "csv", "-o", "-", "--tables", "Jobs").WantStatus(t, 0).WantOutput(t, "id,job,", ",'=1+1,")
	for _, flags := range [][]string{nil, {"--with-output"}} {
		table := run(append(flags, "-f", "csv", "-o", "-", "--tables", "findings")...).WantStatus(t, 0).Stdout
		if strings.Contains(table, "hunter2") != (flags != nil) {
			t.Errorf("with %q the findings are\n%s", flags, table)
		}
	}
	for refusal, flags := range map[string][]string{
		"can hold one table":    {"-o", "x.csv", "--tables", "jobs, calls"},
		"no name for a file of": {"-o", "x.csv", "-f", "parquet"},
		"is none of jobs":       {"-f", "csv", "--tables", "call"},
		"--tables is for":       {"-f", "html", "--tables", "calls"},
		"has no job":            {"-f", "csv", "--job", "7"},
		"a file has that name":  {"-f", "csv", "-o", path},
		"give -o":               {"-f", "csv", dir},
	} {
		run(flags...).WantStatus(t, 2).WantOutput(t, refusal)
	}
}
