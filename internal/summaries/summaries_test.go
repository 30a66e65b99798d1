package summaries

import (
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"syscall"
	"testing"
	"time"

	"mpitrace/analyze"
	"mpitrace/internal/record/launch"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) ([]trace.Summary, error) {
	t.Helper()
	root, err := os.OpenRoot(filepath.Dir(path))
	must(t, err)
	defer root.Close()
	return Read(root, filepath.Base(path))
}

func readOne(t *testing.T, path string) trace.Summary {
	t.Helper()
	all, err := read(t, path)
	if err != nil || len(all) != 1 {
		t.Fatalf("%s has %+v: %v", path, all, err)
	}
	return all[0]
}

func merged(t *testing.T, inputs ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "merged.trace")
	must(t, launch.Merge(path, inputs, io.Discard))
	return path
}

// worked has rank 1 compute for 10 s, and rank 0 for half of that.
func worked() *tracetest.Job {
	job := tracetest.New(2).OnHosts(2)
	for r := range job.All {
		for range 10 {
			r.Run(time.Duration(1+r.ID)*500*time.Millisecond, "work app.c:5")
			r.Allreduce(8).At("norm app.c:6")
		}
	}
	return job
}

func TestWhereCoreSecondsWent(t *testing.T) {
	hung, died := worked(), worked()
	hung.Quiet = time.Minute
	for r := range hung.All {
		r.Recv(1-r.ID, 0, 8).Hang()
	}
	died.Rank(1).Exit(3)
	for outcome, c := range map[string]struct {
		job  *tracetest.Job
		want trace.CoreSeconds
	}{
		"completed": {worked().Finalize(), trace.CoreSeconds{Waiting: 5}},
		"hung":      {hung, trace.CoreSeconds{Hang: 120}},
		"failed":    {died, trace.CoreSeconds{Death: 20}},
	} {
		s := readOne(t, merged(t, c.job.Write(t)))
		off := math.Abs(s.Lost.Hang-c.want.Hang) + math.Abs(s.Lost.Death-c.want.Death) + math.Abs(s.Lost.Waiting-c.want.Waiting)
		if s.Outcome != outcome || s.StateOnly || s.Cores != 2 || off > 0.5 {
			t.Errorf("want %s with %+v, got %+v", outcome, c.want, s)
		}
	}
}

func TestEveryFormOfATraceHasItsSummary(t *testing.T) {
	job := worked()
	for r := range job.All {
		r.Recv(1-r.ID, 0, 8).Hang()
	}
	folder := filepath.Join(t.TempDir(), "run.trace.parts")
	job.WriteParts(t, folder)
	sealed := merged(t, folder)
	want := readOne(t, sealed)
	if want.Kind != "deadlock" || want.Written == 0 || want.Started != tracetest.Epoch.UnixNano() {
		t.Errorf("got %+v", want)
	}
	for _, path := range []string{folder, merged(t, sealed, sealed)} {
		got := readOne(t, path)
		if got.Run != want.Run || got.Job != want.Job || got.Verdict != want.Verdict || got.Lost != want.Lost {
			t.Errorf("%s has %+v, want %+v", path, got, want)
		}
	}
}

func TestTracesOfRelease1AreSummedUpFromTheirState(t *testing.T) {
	paths, _ := filepath.Glob("../../testdata/traces/v1-*.trace")
	if len(paths) == 0 {
		t.Fatal("no trace of release 1")
	}
	for _, path := range paths {
		opened, err := trace.OpenState(path)
		must(t, err)
		want, err := analyze.Summaries(opened, analyze.Options{StateOnly: true})
		must(t, errors.Join(err, opened.Close()))
		got := readOne(t, path)
		if !reflect.DeepEqual(got, want[0]) {
			t.Errorf("%s has %+v, want %+v", path, got, want)
		}
		if got.Kind == "network-stall" && (len(got.Findings[0].Links) == 0 || got.Findings[0].Links[0].Host != got.Findings[0].Hosts[0]) {
			t.Errorf("%s names no link: %+v", path, got.Findings)
		}
	}
}

func TestWhatHasNoSummarySaysWhy(t *testing.T) {
	good := merged(t, worked().Finalize().Write(t))
	data, err := os.ReadFile(good)
	must(t, err)
	in := func(name string) string { return filepath.Join(filepath.Dir(good), name) }
	changed := append([]byte(nil), data...)
	changed[150] ^= 1
	for name, content := range map[string][]byte{"text": []byte("the job's log, and no trace"), "empty": nil, "cut": data[:len(data)-1], "changed": changed} {
		must(t, os.WriteFile(in(name), content, 0o600))
	}
	must(t, errors.Join(os.Symlink(filepath.Base(good), in("link")), syscall.Mkfifo(in("pipe"), 0o600), os.Mkdir(in("folder"), 0o700),
		os.Mkdir(in("new.parts"), 0o700), os.Mkdir(in("linked.parts"), 0o700), os.Symlink(good, in("linked.parts/summary"))))
	for name, want := range map[string]error{
		"text": trace.ErrForeign, "link": trace.ErrForeign, "pipe": trace.ErrForeign, "folder": trace.ErrForeign, "linked.parts": trace.ErrForeign,
		"empty": trace.ErrUnfinished, "cut": trace.ErrUnfinished, "new.parts": trace.ErrUnfinished, "changed": trace.ErrDamaged,
	} {
		if _, err := read(t, in(name)); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want that it %v", name, err, want)
		}
	}
}
