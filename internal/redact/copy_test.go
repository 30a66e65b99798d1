package redact

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/randomjob"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

var stored = flag.String("traces", "../../testdata/traces/*.trace*", "the `pattern` of the stored traces to redact")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) *trace.Trace {
	t.Helper()
	opened, err := trace.Open(path)
	must(t, err)
	t.Cleanup(func() { opened.Close() })
	return opened
}

func copyOf(t *testing.T, path string, opts Options) (string, *Result) {
	t.Helper()
	scratch, err := os.CreateTemp(t.TempDir(), "")
	must(t, err)
	defer scratch.Close()
	var copied bytes.Buffer
	result, err := Copy(&copied, open(t, path), scratch, opts)
	must(t, err)
	return save(t, copied.Bytes()), result
}

func wantText(t *testing.T, text string, has []string, lacks ...string) {
	t.Helper()
	for _, wanted := range has {
		if !strings.Contains(text, wanted) {
			t.Errorf("the copy lacks %q", wanted)
		}
	}
	for _, unwanted := range lacks {
		if at := strings.Index(text, unwanted); at >= 0 {
			t.Errorf("the copy has %q", text[max(at-20, 0):min(at+40, len(text))])
		}
	}
}

// wantSameVerdict returns the verdict, and the path of the copy without symbols.
func wantSameVerdict(t *testing.T, path string) (v Verdict, copied string) {
	t.Helper()
	for _, symbols := range []bool{false, true} {
		var result *Result
		copied, result = copyOf(t, path, Options{Symbols: symbols})
		if result.Differences != nil || result.Unreadable > 0 {
			t.Errorf("with symbols %v: %q, and %d chunks are unreadable", symbols, result.Differences, result.Unreadable)
		}
		v = result.Verdicts[0]
	}
	return v, copied
}

// history returns all events and gaps of a job, without what is redacted.
func history(job *trace.Job) (lines []string) {
	for r := range job.Ranks {
		events := job.Events(r.Rank)
		for batch := events.Next(); batch != nil; batch = events.Next() {
			if gap := batch.Gap; gap != nil {
				lines = append(lines, fmt.Sprint(gap.Span, gap.Synchronised, len(gap.Counts)))
			}
			for _, e := range batch.Events {
				line := 0
				if site := job.Site(e.Call.Site); site != nil {
					line = site.Line
				}
				lines = append(lines, fmt.Sprint(r.Rank, e.Call.Func, line, e.Call.Comm, e.Call.Thread, e.Call.Moved(), len(e.Call.Ops), e.Enter, e.Exit, e.Count))
			}
		}
	}
	return lines
}

func wantSameHistory(t *testing.T, path, copied string) {
	t.Helper()
	if before, after := history(open(t, path).Jobs[0]), history(open(t, copied).Jobs[0]); !slices.Equal(before, after) {
		t.Errorf("a history of %d events became another, of %d", len(before), len(after))
	}
}

func TestStoredTracesKeepTheirVerdictAndHistory(t *testing.T) {
	files, _ := filepath.Glob(*stored)
	if len(files) == 0 {
		t.Fatalf("nothing matches %s", *stored)
	}
	for _, path := range files {
		t.Run(filepath.Base(path), func(t *testing.T) {
			_, copied := wantSameVerdict(t, path)
			wantSameHistory(t, path, copied)
		})
	}
}

func TestRandomJobsKeepTheirVerdictAndHistory(t *testing.T) {
	kinds := map[report.Kind]bool{}
	for _, seed := range randomjob.Seeds(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			path := randomjob.New(seed, 30, seed%2 == 0).Break().Run().Story().Write(t)
			v, copied := wantSameVerdict(t, path)
			wantSameHistory(t, path, copied)
			for _, f := range v.Findings {
				kinds[f.Kind] = true
			}
		})
	}
	if len(kinds) == 0 {
		t.Error("no job had a finding")
	}
}

func TestGapsAndTheirCountsStay(t *testing.T) {
	j := tracetest.New(2)
	for r := range j.All {
		r.Barrier().At("a.c:1")
		r.Barrier().At("a.c:2").Lost()
		r.Barrier().At("a.c:3")
	}
	path := j.Finalize().Write(t)
	_, copied := wantSameVerdict(t, path)
	wantSameHistory(t, path, copied)
	if _, whole := open(t, copied).Jobs[0].Spans(0); whole {
		t.Error("the copy's history has no gap")
	}
}

// dies tells of a job whose rank 1 ends so, after this output.
func dies(end trace.End, output string) func(*tracetest.Job) {
	return func(j *tracetest.Job) {
		start := tracetest.Epoch.UnixNano()
		j.Run = &trace.Run{Program: "mpirun", Start: start, End: start + int64(10*time.Second), Status: 1, Outputs: []trace.Output{{Job: j.ID, Text: []byte(output)}}}
		j.Rank(0).Barrier().At("secret.c:9").Hang()
		j.Rank(1).Compute(time.Second)
		j.Rank(1).Edit = func(r *trace.Rank) { r.Program, r.Script = "/usr/bin/python3", "/home/secret/secret.py" }
		j.Rank(1).End(end)
	}
}

func TestVerdictsThatRestOnText(t *testing.T) {
	failed, aborted := trace.End{Kind: trace.Exited, Status: 1}, trace.End{Kind: trace.Signaled, Signal: "SIGABRT"}
	const traceback = "Traceback (most recent call last):\n  File \"/home/secret/secret.py\", line 3, in secret\n    secret()\nsecret.SecretError: secret\n"
	settings := func(name, usual, odd string) func(*tracetest.Job) {
		return func(j *tracetest.Job) {
			j.OnHosts(2)
			j.Rank(0).Setenv(name, usual)
			j.Rank(1).Setenv(name, odd)
			for r := range j.All {
				r.Allreduce(8).At("secret.c:4").Hang()
			}
		}
	}
	for name, c := range map[string]struct {
		tell func(*tracetest.Job)
		want string
	}{
		"traceback":       {dies(failed, "secret\n"+traceback), "rank-exited (exception) by rank 1"},
		"early traceback": {dies(failed, traceback+strings.Repeat("secret\n", 20)), "rank-exited (exit) by rank 1"},
		"assertion":       {dies(aborted, "secret: secret.c:3: main: Assertion `secret' failed.\n"), "rank-exited (abort) by rank 1"},
		"C++":             {dies(aborted, "terminate called after throwing an instance of 'secret'\n  what(): secret\n"), "rank-exited (exception) by rank 1"},
		"sanitizer":       {dies(failed, "SUMMARY: AddressSanitizer: heap-buffer-overflow /secret.c:3 in secret\n"), "rank-exited (crash) by rank 1"},
		"PETSc's handler": {dies(failed, "[1]PETSC ERROR: Caught signal number 11 SEGV: secret\n"), "rank-exited (crash) by rank 1"},
		"library's error": {dies(trace.End{Kind: trace.LibraryAborted, FatalError: &trace.FatalError{
			Message: []string{"Abort(1) on node 1: Fatal error in internal_File_open: File does not exist, error stack:", "ADIO_Open(3): File /secret/x does not exist"},
		}}, ""), "rank-exited (library-abort) by rank 1"},
		"own units":    {settings("HFI_UNIT", "0", "1"), "unexplained-stall"},
		"transports":   {settings("UCX_TLS", "rc_x,self", "tcp,self"), "config-mismatch"},
		"tuning files": {settings("OMPI_MCA_coll_tuned_dynamic_rules_filename", "/secret/a", "/secret/b"), "config-mismatch"},
	} {
		t.Run(name, func(t *testing.T) {
			j := tracetest.New(2)
			c.tell(j)
			v, copied := wantSameVerdict(t, j.Write(t))
			if !strings.Contains(v.String(), c.want) {
				t.Errorf("the verdict is %q, want %q", v, c.want)
			}
			wantText(t, strings.ToLower(string(tracetest.Decompressed(t, copied))), nil, "secret")
		})
	}
}

// Site IDs are hashes of names, so neither they nor their order may tell two programs apart.
func TestCopiesDoNotDependOnNames(t *testing.T) {
	var copies [][]byte
	for _, name := range []string{"alpha", "omega"} {
		j := tracetest.New(1)
		for line := range 12 {
			j.Rank(0).Barrier().At(fmt.Sprintf("%s /%[1]s/%[1]s.c:%d", name, line+1))
		}
		copied, _ := copyOf(t, j.Finalize().Write(t), Options{Symbols: true})
		h := open(t, copied).Jobs[0].Hosts[0]
		var order []byte
		for _, site := range h.Sites {
			order = fmt.Append(order, site.ID, site.Line, site.Function, site.File)
		}
		copies = append(copies, fmt.Append(order, h.Ranks[0].Ledger.Totals))
	}
	if !bytes.Equal(copies[0], copies[1]) {
		t.Errorf("the copies differ:\n%s\n%s", copies[0], copies[1])
	}
}

func TestTheSummaryIsMadeFromTheCopy(t *testing.T) {
	j := tracetest.New(2)
	j.Host(0).Name, j.Host(0).User, j.Host(0).BatchJob, j.Running = "blue", "akhan", "8812345", true
	j.Rank(0).Recv(1, 0, 8).Hang()
	j.Rank(1).Recv(0, 0, 8).Hang()
	_, copied := wantSameVerdict(t, j.Write(t))
	file, err := os.ReadFile(copied)
	must(t, err)
	all, err := trace.ReadSummaries(bytes.NewReader(file), int64(len(file)))
	must(t, err)
	if s := all[0]; fmt.Sprintln(s.Job, s.User, s.BatchJob, s.HostNames, s.Kind) != "job1 user1 batch1 host1 deadlock\n" {
		t.Errorf("the summary is %+v", s)
	}
}

func TestDifferencesAreNamed(t *testing.T) {
	by := func(rank int32) []Verdict {
		return []Verdict{{Outcome: report.Hung, Findings: []Finding{{Kind: report.Deadlock, Severity: report.Error, Culprits: []int32{rank}}}}}
	}
	if got := Differences(by(1), by(1)); got != nil {
		t.Errorf("equal verdicts differ: %q", got)
	}
	wantText(t, strings.Join(Differences(by(1), by(2)), "\n"), []string{"lacks deadlock by rank 1", "only the copy has deadlock by rank 2"})
	wantText(t, strings.Join(Differences(by(1), nil), "\n"), []string{"1 job"})
}
