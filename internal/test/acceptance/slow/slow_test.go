// Package slow checks, on real jobs, what mpitrace says about where the time went.
package slow

import (
	"encoding/json"
	"fmt"
	"math"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

const delays = "internal/test/acceptance/slow/testdata/delays.c"

func onBoth(t *testing.T, test func(*testing.T, *mpitest.Library)) {
	t.Helper()
	for _, lib := range []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4} {
		t.Run(lib.Name, func(t *testing.T) { test(t, lib) })
	}
}

func run(t *testing.T, lib *mpitest.Library, ranks int, source string, args ...string) *mpitest.Result {
	t.Helper()
	return lib.Mpirun(t, ranks, lib.Compile(t, source)).Arg(args...).Traced(t).OK(t)
}

func timelineOf(t *testing.T, analysis *mpitest.Report) report.Timeline {
	t.Helper()
	var parsed struct{ Timeline report.Timeline }
	mpitest.Must(t, json.Unmarshal([]byte(analysis.JSON), &parsed))
	return parsed.Timeline
}

func TestStraggler(t *testing.T) {
	onBoth(t, func(t *testing.T, lib *mpitest.Library) {
		job := run(t, lib, 3, "testdata/cases/straggler.c")
		job.Analyze(t).WantHealthy(t, mpitest.UnderLoad()...).Want(t, "straggler").WantCulprits(t, 1).WantText(t, "MPI_Allreduce", "straggler.c:")
		mpitest.Mpitrace(t, "analyze", job.Trace()).OK(t).WantOutput(t, "Where the time went", "Critical path")
	})
}

func TestPinnedToOneCore(t *testing.T) {
	mpitest.Need(t, runtime.NumCPU() > 1, "the control needs two cores")
	onBoth(t, func(t *testing.T, lib *mpitest.Library) {
		const source = "testdata/cases/pinned_one_core.c"
		run(t, lib, 2, source).Analyze(t).WantHealthy(t, mpitest.UnderLoad()...).WantFirst(t, "cpu-oversubscribed").WantCulprits(t, 0, 1).WantText(t, "share 1 core")
		// On a busy machine the control may truly lose its cores, but never to each other.
		if f := run(t, lib, 2, source, "control").Analyze(t).Find("cpu-oversubscribed"); f != nil {
			f.WantText(t, "other threads or processes")
		}
	})
}

// wantNoStraggler allows the note of a small measured loss, which a busy machine makes true.
func wantNoStraggler(t *testing.T, analysis *mpitest.Report) {
	t.Helper()
	if f := analysis.Find("straggler"); f != nil && (f.Severity != "note" || strings.Contains(strings.Join(f.Evidence, "\n"), "inferred:")) {
		t.Errorf("want no straggler, got %v", analysis)
	}
}

func TestHealthyProgramsBlameNoRank(t *testing.T) {
	for name, ranks := range map[string]int{"ok_master_worker": 4, "ok_busy_poll": 2, "ok_thread_helper": 2} {
		t.Run(name, func(t *testing.T) {
			analysis := run(t, mpitest.OpenMPI4, ranks, "testdata/cases/"+name+".c").Analyze(t)
			wantNoStraggler(t, analysis.WantHealthy(t, "cpu-oversubscribed", "slow-host", "load-imbalance").WantNone(t, "unsafe-send", "datatype-overhead"))
		})
	}
}

func TestStragglerInEveryPattern(t *testing.T) {
	for _, pattern := range []string{"halo", "overlap", "reduce", "grid", "neighbors", "epochs", "listener"} {
		t.Run(pattern, func(t *testing.T) {
			analysis := run(t, mpitest.OpenMPI4, 4, "internal/test/acceptance/slow/testdata/patterns.c", pattern).Analyze(t).WantHealthy(t, mpitest.UnderLoad()...)
			analysis.WantNone(t, "unsafe-send").Want(t, "straggler").WantCulprits(t, 2).WantText(t, "patterns.c:")
		})
	}
}

func TestRealProgramsGetNoBlame(t *testing.T) {
	imb := mpitest.NeedProgram(t, mpitest.Tool("impi", "bin/IMB-MPI1"))
	for name, job := range map[string]mpitest.Cmd{
		"LAMMPS": mpitest.LAMMPS(t, 2, 100),
		"IMB":    mpitest.IntelMPI.Mpirun(t, 2, imb, "-iter", "5", "-msglog", "15:16", "PingPong", "Exchange", "Alltoallv", "Reduce", "Bcast"),
	} {
		t.Run(name, func(t *testing.T) {
			analysis := job.Traced(t).OK(t).Analyze(t).WantHealthy(t, mpitest.UnderLoad()...).WantNone(t, "unsafe-send", "datatype-overhead")
			if analysis.Find("cpu-oversubscribed") == nil {
				wantNoStraggler(t, analysis) // a rank that lacks a core truly is one
			}
		})
	}
}

// wantDelay checks a report against the waiting that delays.c measured, all of which rank 1 caused.
func wantDelay(t *testing.T, job *mpitest.Result, kind func(report.Waiting) float64) {
	t.Helper()
	want, err := strconv.ParseFloat(strings.TrimSpace(job.Stdout), 64)
	mpitest.Must(t, err)
	timeline := timelineOf(t, job.Analyze(t).WantHealthy(t, mpitest.UnderLoad()...))
	for what, got := range map[string]float64{"the waiting": kind(timeline.Waiting), "the share of rank 1": timeline.Ranks[1].Caused} {
		if math.Abs(got/want-1) > 0.05 {
			t.Errorf("%s is %.3fs, and the program measured %.3fs\n%+v\n%+v", what, got, want, timeline.Waiting, timeline.Causes)
		}
	}
}

func atCollectives(w report.Waiting) float64 { return w.Collective }
func forSenders(w report.Waiting) float64    { return w.LateSender }
func forReceivers(w report.Waiting) float64  { return w.LateReceiver }

func TestKnownDelays(t *testing.T) {
	onBoth(t, func(t *testing.T, lib *mpitest.Library) {
		wantDelay(t, run(t, lib, 3, delays, "collective"), atCollectives)
		wantDelay(t, run(t, lib, 3, delays, "receiver"), forReceivers)
		wantDelay(t, run(t, lib, 3, delays, "chain"), forSenders)
	})
}

func TestAHostWhoseClockIsFarOff(t *testing.T) {
	lab, lib := mpitest.NewLab(t, 3, 1), mpitest.OpenMPI4
	lab.Do(t, "skew", "h2", "1000")
	job := lab.Mpirun(t, lib, 3, lib.Compile(t, delays), "chain").Traced(t).OK(t)
	wantDelay(t, job, forSenders)

	opened, err := trace.Open(job.Trace())
	mpitest.Must(t, err)
	defer func() { mpitest.Must(t, opened.Close()) }()
	recorded, matched := opened.Jobs[0], 0
	if apart := recorded.Rank(1).Start - recorded.Rank(0).Start; apart < 990e9 {
		t.Fatalf("the clocks are only %d ns apart", apart)
	}
	mpitest.Must(t, analyze.Walk(recorded, analyze.Align(recorded), func(s *analyze.Step) error {
		for _, m := range s.Received {
			if matched++; m.Sent > s.Exit {
				return fmt.Errorf("rank %d got a message %v before it was sent", s.Rank, m.Sent-s.Exit)
			}
		}
		return nil
	}))
	if matched != 6 {
		t.Errorf("%d of 6 messages were matched", matched)
	}
}

func TestDatatypeOverhead(t *testing.T) {
	const source = "examples/alltoallw.c"
	run(t, mpitest.MPICH4, 2, source, "1", "8192").Analyze(t).WantHealthy(t, mpitest.UnderLoad("datatype-overhead")...).
		Want(t, "datatype-overhead").WantText(t, "MPI_Alltoallw", "vector", "blocks of 8 B", "with contiguous data")
	run(t, mpitest.MPICH4, 2, source, "1", "8192", "50", "alone").Analyze(t).
		Want(t, "datatype-overhead").WantText(t, "MPI_Alltoallw", "blocks of 8 B", "inferred")
	run(t, mpitest.OpenMPI4, 2, source, "4096", "8192", "50", "alone").Analyze(t).WantHealthy(t, mpitest.UnderLoad()...).WantNone(t, "datatype-overhead")
	run(t, mpitest.IntelMPI, 2, source, "64", "8192").Analyze(t).Want(t, "datatype-overhead").WantText(t, "blocks of 512 B")
	run(t, mpitest.OpenMPI4, 2, source, "4096", "8192").Analyze(t).WantHealthy(t, mpitest.UnderLoad()...).WantNone(t, "datatype-overhead")
}

func TestUnsafeSend(t *testing.T) {
	onBoth(t, func(t *testing.T, lib *mpitest.Library) {
		const source = "internal/test/acceptance/slow/testdata/swap.c"
		run(t, lib, 2, source).Analyze(t).WantHealthy(t, mpitest.UnderLoad("unsafe-send")...).Want(t, "unsafe-send").WantCulprits(t, 0, 1).WantText(t, "swap.c:12")
		run(t, lib, 2, source, "in turn").Analyze(t).WantHealthy(t, mpitest.UnderLoad()...).WantNone(t, "unsafe-send")
	})
}
