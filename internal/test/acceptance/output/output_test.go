// Package output_test checks the output that a trace keeps, and who gets to see it.
package output_test

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
)

const (
	start = "from mpi4py import MPI; import os, sys, time; world = MPI.COMM_WORLD; world.Barrier()\n"
	fails = "world.Barrier(); world.Abort(3)"
	hangs = "world.recv(source=1 - world.rank)"
)

// job prints a text that its code does not hold, and ends in the given way.
func job(t *testing.T, text, end string) mpitest.Cmd {
	t.Helper()
	return mpitest.OpenMPI4.Mpirun(t, 2).Arg(program(text, end)...)
}

func program(text, end string) []string {
	return []string{"/usr/bin/python3", "-c", start + "os.write(1, sys.argv[1].encode() + b'\\n')\n" + end, text}
}

// logged appends all that a command writes to job.log, as a batch system does.
func logged(c mpitest.Cmd) mpitest.Cmd {
	return c.Under("sh", "-c", `echo earlier >job.log; exec "$@" >>job.log 2>&1`, "sh")
}

type report struct {
	Output     []string
	ExitStatus *int `json:"exit_status"`
	Jobs       []struct{ Job, Outcome string }
}

func analyze(t *testing.T, args ...string) (r report, output string) {
	t.Helper()
	mpitest.Must(t, json.Unmarshal([]byte(mpitest.Mpitrace(t, "analyze", "--json").Arg(args...).Run(t).Stdout), &r))
	return r, strings.Join(r.Output, "\n")
}

func want(t *testing.T, what, text, has string, lacks ...string) {
	t.Helper()
	if !strings.Contains(text, has) {
		t.Errorf("%s lacks %q:\n%.3000s", what, has, text)
	}
	for _, unwanted := range lacks {
		if strings.Contains(text, unwanted) {
			t.Errorf("%s has %q:\n%.3000s", what, unwanted, text)
		}
	}
}

func exported(t *testing.T, format string, args ...string) string {
	t.Helper()
	run := mpitest.Mpitrace(t, "export", "--format", format, "-o", "-").Arg(args...).OK(t)
	text := run.Output() + unzipped(strings.NewReader(run.Stdout))
	for _, match := range packed.FindAllStringSubmatch(run.Stdout, -1) {
		text += unzipped(base64.NewDecoder(base64.StdEncoding, strings.NewReader(match[1])))
	}
	return text
}

var packed = regexp.MustCompile(`data-packed="([^"]*)"`)

// unzipped is empty for what is not gzip.
func unzipped(data io.Reader) string {
	reader, err := gzip.NewReader(data)
	if err != nil {
		return ""
	}
	text, _ := io.ReadAll(reader)
	return string(text)
}

const printed, coded = "printed-hunter2", "coded-hunter2"

func wantNoSecretExported(t *testing.T, trace string) {
	t.Helper()
	for _, format := range []string{"html", "otlp", "perfetto", "pprof"} {
		want(t, format, exported(t, format, trace), "MPI_", printed, coded)
	}
	for _, args := range [][]string{{"dump"}, {"dump", "--json"}, {"compare", trace}, {"compare", "--json", trace}, {"compare", "--html", "-", trace}} {
		want(t, strings.Join(args, " "), mpitest.Mpitrace(t, args...).Arg(trace).Run(t).Stdout, "MPI_", printed, coded)
	}
}

func TestAMessageInTheEvidenceStaysWithTheOwner(t *testing.T) {
	end := "if world.rank == 0: world.Barrier()\nprint('Fortran runtime error:', sys.argv[1], flush=True); os._exit(2) # " + coded
	trace := logged(job(t, printed, end).Traced(t)).Run(t).Trace()
	mpitest.Analyze(t, trace).WantFirst(t, "rank-exited").WantText(t, printed)
	wantNoSecretExported(t, trace)
}

func TestSecretsStayWithTheOwner(t *testing.T) {
	end := "key = '" + coded + "'\nif world.rank == 0: os.system('/usr/bin/python3 -c \"import time; time.sleep(60) # " + coded + "\"')\n" + hangs
	run := logged(job(t, "RuntimeError: "+printed+" \x1b]0;title\a <blink>", end).Traced(t, "--stall-after", "2s", "--kill-on-stall")).Run(t).WantStatus(t, 124)
	trace := run.Trace()

	r, output := analyze(t, trace)
	want(t, "the output", output, printed, "earlier", "mpitrace", "HUNG", "\x1b")
	if r.ExitStatus == nil || *r.ExitStatus != 124 {
		t.Errorf("the exit status is %v", r.ExitStatus)
	}
	want(t, "the report", mpitest.Mpitrace(t, "analyze", trace).Run(t).Stdout, printed, coded, "\x1b", "\a")

	wantNoSecretExported(t, trace)
	want(t, "html", exported(t, "html", "--with-output", trace), printed, coded, "\x1b", "<blink>")
	want(t, "otlp", exported(t, "otlp", "--with-output", trace), printed, coded, `\u001b`)
	want(t, "the dump", mpitest.Mpitrace(t, "dump", "--with-output", trace).OK(t).Stdout, printed, coded, "\x1b")

	merged := filepath.Join(run.Dir, "merged.trace")
	mpitest.Mpitrace(t, "merge", "-o", merged, trace).OK(t)
	_, output = analyze(t, merged)
	want(t, "a merged copy", output, printed)
	for _, path := range []string{trace, merged} {
		info, err := os.Stat(path)
		if mpitest.Must(t, err); info.Mode().Perm() != 0o600 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
	}

	t.Run("another user's trace", func(t *testing.T) {
		mpitest.NeedRoot(t)
		mpitest.Must(t, os.Chown(merged, 65534, 65534))
		want(t, "the report", mpitest.Mpitrace(t, "analyze", merged).Run(t).Stdout, "--with-output", printed)
		want(t, "its JSON", mpitest.Mpitrace(t, "analyze", "--json", merged).Run(t).Stdout, "hung", printed)
		_, output := analyze(t, "--with-output", merged)
		want(t, "the output", output, printed)
	})
}

func TestEachJobOfAScriptHasOnlyItsOwnOutput(t *testing.T) {
	script := job(t, "text", "")
	launcher := script.Args[:len(script.Args)-2]
	script.Args = append([]string{"sh", "-c", `"$@" "$GOOD" healthy-one; "$@" "$BAD" doomed; "$@" "$GOOD" healthy-two`, "sh"}, launcher...)
	run := logged(script.With("GOOD="+program("", "")[2], "BAD="+program("", "time.sleep(1); "+fails)[2]).Traced(t)).OK(t)
	r, output := analyze(t, run.Trace())
	if len(r.Jobs) != 3 {
		t.Fatalf("the jobs are %v", r.Jobs)
	}
	want(t, "the output", output, "doomed", "healthy")
	want(t, "the dump", mpitest.Mpitrace(t, "dump", "--with-output", run.Trace()).OK(t).Stdout, "doomed", "healthy-")
}

func TestOutputIsKeptAtATimeLimit(t *testing.T) {
	p := logged(job(t, "step 7", "time.sleep(60)").Traced(t)).Start(t)
	mpitest.Eventually(t, time.Minute, "the job's output", func() bool {
		log, _ := os.ReadFile(filepath.Join(p.Dir, "job.log"))
		return strings.Count(string(log), "step 7") == 2
	})
	p.Signal(t, syscall.SIGTERM)
	_, output := analyze(t, p.Wait(t).Trace())
	want(t, "the output", output, "step 7")
}

func TestOutputIsKeptWhileAJobHangs(t *testing.T) {
	p := logged(job(t, "step 7", hangs).Traced(t, "--stall-after", "1s")).Start(t)
	mpitest.Eventually(t, time.Minute, "output in the parts", func() bool {
		return strings.Contains(mpitest.Mpitrace(t, "analyze", p.Trace()).Run(t).Stdout, "| step 7")
	})
	p.KillAll()
	_, output := analyze(t, p.Trace())
	want(t, "the output", output, "step 7", "mpitrace", "HUNG")
	for path, mode := range map[string]os.FileMode{".parts": 0o700, ".parts/run": 0o600} {
		info, err := os.Stat(p.Trace() + path)
		if mpitest.Must(t, err); info.Mode().Perm() != mode {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
	}
}

func TestOutputIsKeptUnderExec(t *testing.T) {
	exec := mpitest.Mpitrace(t, "exec", "--stall-after", "2s", "--kill-on-stall", "--").Arg(program("step 7", hangs)...)
	run := logged(mpitest.OpenMPI4.Mpirun(t, 2, exec.Args...)).Run(t)
	_, output := analyze(t, run.Trace())
	want(t, "the output", output, "step 7", "earlier", "mpitrace:", "HUNG")
}

func TestWhenNoOutputIsKept(t *testing.T) {
	for name, c := range map[string]mpitest.Cmd{
		"healthy": logged(job(t, "step 7", "").Traced(t)),
		"off":     logged(job(t, "step 7", fails).Traced(t, "--keep-output", "off")),
		"a pipe":  job(t, "step 7", fails).Traced(t),
	} {
		trace := c.Run(t).Trace()
		want(t, name, mpitest.Mpitrace(t, "dump", "--with-output", trace).OK(t).Stdout, "MPI_Barrier", "step 7")
		if text := mpitest.Mpitrace(t, "analyze", trace).Run(t).Stdout; strings.Contains(text, "> job.log") != (name == "a pipe") {
			t.Errorf("%s: only a pipe calls for advice:\n%s", name, text)
		}
	}
}
