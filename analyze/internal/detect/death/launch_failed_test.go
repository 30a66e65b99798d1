package death_test

import (
	"slices"
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// starting is a job of three ranks, of which the trace has the first two, in MPI_Init on h1.
func starting(t *testing.T, placement trace.Placement) *trace.Job {
	t.Helper()
	story := tracetest.New(3).OnHosts(3)
	story.Quiet, story.Host(2).Missing = time.Minute, true
	story.Run = &trace.Run{Program: "mpirun", Hosts: "h1 h2 h3", End: 1, Signal: "SIGINT"}
	story.Host(0).Placement = &placement
	for _, late := range placement.Late {
		late.Task.Stack = []trace.SiteID{story.Site("load_mesh app.c:7")}
	}
	for r := range story.All {
		r.Call("MPI_Init").At("load_mesh app.c:7").Hang()
	}
	job := story.Build(t)
	if call := job.Rank(0).Threads[0].Open; call.Func.Info().Class != calls.Init {
		t.Fatalf("rank 0 is in %v", call.Func)
	}
	return job
}

func wantLaunchFailed(t *testing.T, job *trace.Job, culprits []int32, phrases ...string) report.Finding {
	t.Helper()
	f := storytest.WantKinds(t, storytest.ReportOn(t, job), report.LaunchFailed)
	storytest.WantBlame(t, f, culprits, phrases...)
	return f
}

func TestARankIsLateForInit(t *testing.T) {
	task := &trace.Task{Activity: trace.Sleeping}
	job := starting(t, trace.Placement{Size: 3, Local: 2, Searched: true, Late: []trace.LateRank{{Rank: 2, PID: 77, Task: task}}})
	f := wantLaunchFailed(t, job, []int32{2}, "rank 2 has not reached MPI_Init", "sleeping, at load_mesh (app.c:7)", "process 77 on h1")
	if len(f.Stacks) != 1 || f.UserSite != "load_mesh (app.c:7)" || !slices.Equal(f.Waiting, []int32{0, 1}) {
		t.Errorf("got %+v", f)
	}

	job.Hosts[0].Placement.Late[0].Task.MPIFrames = 1 // it is in MPI, and only untraced
	storytest.WantKinds(t, storytest.ReportOn(t, job), report.UnexplainedStall)
}

func TestARankEndedBeforeInit(t *testing.T) {
	wantLaunchFailed(t, starting(t, trace.Placement{Size: 3, Local: 2, Searched: true}), []int32{2}, "rank 2 ended before MPI_Init")
}

func TestALateRankHasNoAgent(t *testing.T) {
	wantLaunchFailed(t, starting(t, trace.Placement{Size: 3, Local: 1}), []int32{2}, "rank 2, on h3, has not been seen to reach MPI_Init")
}

func TestAHostNeverJoins(t *testing.T) {
	job := starting(t, trace.Placement{Size: 3, Local: 1})
	launch := &trace.Launch{Launcher: "mpiexec", Waited: time.Minute, Absent: 1, Joined: 1, Unjoined: []trace.UnjoinedHost{{Name: "h3", Dialing: "10.0.0.3:22"}}}
	job.Hosts[0].Launch = launch
	wantLaunchFailed(t, job, nil, "h3 never joined", "h3 does not answer the remote shell at 10.0.0.3:22")

	launch.Unjoined = append(launch.Unjoined, trace.UnjoinedHost{Name: "h4"}) // one has joined from another address
	wantLaunchFailed(t, job, nil, "1 of h3 and h4 never joined")

	joinedAfterAll := tracetest.New(2)
	joinedAfterAll.Host(0).Launch = launch
	storytest.WantKinds(t, storytest.Played(t, joinedAfterAll))
}

func TestEachRankRunsAlone(t *testing.T) {
	told := func(placement *trace.Placement) *report.Report {
		story := tracetest.New(1)
		story.Host(0).Placement = placement
		return storytest.Played(t, story)
	}
	r := told(&trace.Placement{Launcher: "MPICH", Size: 3, Alone: true})
	storytest.WantBlame(t, storytest.WantKinds(t, r, report.LaunchFailed), nil, "(Hydra) started 3 processes", "uses Open MPI")
	if r.Outcome != report.Failed {
		t.Errorf("the outcome is %s", r.Outcome)
	}
	r = told(&trace.Placement{Launcher: "Slurm", Size: 3, Alone: true})
	f := storytest.WantKinds(t, r, report.LaunchFailed)
	storytest.WantBlame(t, f, nil, "Slurm's srun started 3 processes", "uses Open MPI", "--mpi=pmix", "may be meant")
	if f.Severity != report.Warning || r.Outcome != report.Completed {
		t.Errorf("tasks that srun started are %s: %+v", r.Outcome, f)
	}
	if farm := told(&trace.Placement{Launcher: "Slurm", Size: 3, Alone: true, Scripted: true}); farm.HasError() || farm.Outcome != report.Completed {
		t.Errorf("a farm of tasks is %s: %+v", farm.Outcome, farm.Findings)
	}
	storytest.WantKinds(t, told(nil))
}
