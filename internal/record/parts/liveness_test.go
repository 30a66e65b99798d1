package parts

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

// beatElsewhere rewrites a pulse as that of another machine, through a file server whose clock is off.
func beatElsewhere(t *testing.T, folder string, off time.Duration) {
	path := filepath.Join(folder, layout.PulseFile)
	data, err := os.ReadFile(path)
	mpitest.Must(t, err)
	pulse, err := trace.ParsePulse(data)
	mpitest.Must(t, err)
	pulse.Boot, pulse.At, pulse.Interval = "elsewhere", pulse.At+1, 0
	data, err = trace.AppendRecord([]byte(trace.Preamble), pulse, 0, 0)
	mpitest.Must(t, err)
	mpitest.Must(t, WriteAtomically(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}))
	mpitest.Must(t, os.Chtimes(path, time.Time{}, time.Now().Add(off)))
}

func TestAChangingPulseIsAliveWhateverItsFileTime(t *testing.T) {
	t.Parallel()
	for _, off := range []time.Duration{-time.Hour, time.Hour} {
		dir := t.TempDir()
		folder := onlyPart(t, dir)
		beatElsewhere(t, folder, off)
		running := make(chan bool, 1)
		go func() {
			opened, err := trace.OpenState(dir)
			running <- err == nil && opened.Jobs[0].Running
		}()
		mpitest.Eventually(t, time.Minute, "a verdict", func() bool {
			beatElsewhere(t, folder, off)
			return len(running) > 0
		})
		if !<-running {
			t.Errorf("with files that are off by %v, the job reads as dead", off)
		}
	}
}

func TestAPulseThatStandsStillShowsNoEnd(t *testing.T) {
	t.Parallel()
	dir, merged := t.TempDir(), filepath.Join(t.TempDir(), "merged")
	beatElsewhere(t, onlyPart(t, dir), 0)
	want := func(path string, outcome report.Outcome, kind report.Kind) {
		t.Helper()
		r, err := analyze.Job(openJob(t, path), analyze.Options{})
		if err != nil || r.Outcome != outcome || len(r.Findings) == 0 || r.Findings[0].Kind != kind {
			t.Errorf("%s gives %+v, %v", path, r, err)
		}
	}
	want(dir, report.Unknown, report.RecordingStopped)
	merge(t, merged, dir)
	want(merged, report.Unknown, report.RecordingStopped)
	mpitest.Must(t, WriteRun(dir, &trace.Run{Start: 1, End: 2}))
	want(dir, report.Failed, report.RankExited)
}

func TestAJobThatIsMergedWhileItRunsStaysRunning(t *testing.T) {
	name, copied := filepath.Join(t.TempDir(), "run.trace"), filepath.Join(t.TempDir(), "copy")
	a := newAgent(t, name+layout.Suffix, 0, Options{Host: "h1"}).tick(1).snapshot()
	merge(t, name, name+layout.Suffix)
	merge(t, copied, name)
	a.tick(1).snapshot()
	if job := openJob(t, copied); !job.Running || !job.Merged || job.EventCount(0) != callsPerTick {
		t.Errorf("away from its parts, the job is %+v", job)
	}
	if job := openJob(t, name); !job.Running || job.Merged || job.EventCount(0) != 2*callsPerTick {
		t.Errorf("beside its parts, the job is %+v", job)
	}
	a.final = true
	if a.tick(1).snapshot(); openJob(t, name).Running {
		t.Error("the job still runs")
	}
}

func merge(t *testing.T, output, input string) {
	draft, _, err := MergeDraft(output, nil, input)
	mpitest.Must(t, err)
	mpitest.Must(t, os.Rename(draft, output))
}

// onlyPart writes the part of a running host, and returns its folder.
func onlyPart(t *testing.T, dir string) string {
	a := newAgent(t, dir, 0, Options{Host: "h1"}).tick(1).snapshot()
	return filepath.Join(dir, layout.FolderName("", "h1", uint64(a.Part())))
}
