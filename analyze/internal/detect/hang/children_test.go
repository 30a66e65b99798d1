package hang_test

import (
	"path/filepath"
	"testing"
	"time"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

func TestRanksThatWaitForChildren(t *testing.T) {
	reading := func(name string, waitsFor int, children []trace.Child, phrases ...string) storytest.Verdict {
		return storytest.Verdict{Name: name, Size: 2, Tell: func(j *tracetest.Job) {
			storytest.InBarrier(j, 0)
			task := j.Rank(1).Doing(trace.Blocked, "load app.c:7")
			task.Syscall, task.WaitsFor, j.Rank(1).Process.Children = "read", []int{waitsFor}, children
		}, Kind: report.RankOutsideMPI, Culprits: []int32{1}, Waiting: []int32{0}, Phrases: phrases}
	}
	rank := tracetest.New(2).Rank(1).TID()
	old := trace.Child{PID: 5, Parent: rank, Program: "grep", End: &trace.End{Kind: trace.Exited, Status: 1}}
	asking := &trace.Task{Activity: trace.Blocked, Syscall: "read", On: "standard input (pipe:[3])", WaitsFor: []int{rank}}
	storytest.WantVerdicts(t, []storytest.Verdict{
		reading("a stranger's pipe", 7, []trace.Child{{PID: 7, Program: "feeder"}}, "It waits for feeder", "other end of the pipe"),
		reading("its own pipe", rank, nil, "Close the rank's own copy"),
		reading("a dead writer", rank, []trace.Child{old}, "Its child grep", "exited with status 1"),
		reading("an old death is not the cause", 7, []trace.Child{old, {PID: 7, Parent: rank, Program: "mesher", Task: asking}},
			"It waits for mesher", "The child waits for input"),
	})
}

// poolReport analyses a running parent that waits for two spawned workers.
func poolReport(t *testing.T, tell func(workers *tracetest.Job, toParent *trace.Comm)) *report.Report {
	t.Helper()
	parent, workers := tracetest.New(1), tracetest.New(2)
	parent.ID, parent.Running, workers.ID, workers.Running = "parent", true, "workers", true
	toWorkers, toParent := parent.Comm("", 0), workers.Comm("", 0, 1)
	toWorkers.Remote, toParent.Remote = tracetest.Members(trace.OutsideJob, trace.OutsideJob), tracetest.Members(trace.OutsideJob)
	parent.Rank(0).Call("MPI_Comm_spawn")
	parent.Rank(0).Recv(trace.AnySource, 0, 8).On(toWorkers).Hang()
	tell(workers, toParent)

	path := filepath.Join(t.TempDir(), "run.trace")
	parent.WriteParts(t, path+layout.Suffix)
	workers.WriteParts(t, path+layout.Suffix)
	opened, err := trace.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	r, err := analyze.Trace(opened, "", analyze.Options{StateOnly: true})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestSpawnedWorkers(t *testing.T) {
	r := poolReport(t, func(j *tracetest.Job, toParent *trace.Comm) {
		j.Rank(0).Recv(trace.AnySource, 0, 8).On(toParent).Hang()
		j.Rank(1).Doing(trace.Computing, "work app.c:5")
	})
	if f := storytest.WantKinds(t, r, report.RankOutsideMPI); f.UserSite != "work (app.c:5)" || f.Severity != report.Warning {
		t.Errorf("want a warning at the worker's line, got %+v", f)
	}

	r = poolReport(t, func(j *tracetest.Job, _ *trace.Comm) {
		for rank := range j.All {
			rank.Compute(time.Minute).Barrier()
		}
	})
	if storytest.WantKinds(t, r); r.Stalled {
		t.Error("a parent has stalled while its workers get on")
	}

	r = poolReport(t, func(j *tracetest.Job, _ *trace.Comm) {
		for rank := range j.All {
			rank.Recv(1-rank.ID, 0, 8).Hang()
		}
	})
	storytest.WantKinds(t, r, report.Deadlock)
}
