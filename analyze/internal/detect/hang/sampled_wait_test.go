package hang_test

import (
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/record/attach"
	"mpitrace/internal/test/storytest"
	"mpitrace/trace"
)

// sampledJob has each rank's samples find it in the functions given for it, by turns. "" is outside MPI.
func sampledJob(t *testing.T, change func(*trace.Host), ranks ...[]string) *report.Report {
	t.Helper()
	host := &trace.Host{Job: "job", Name: "h1", JobSize: len(ranks), Attached: &trace.Attached{}, Final: true, At: trace.Time(4 * time.Second)}
	site := func(module, function string, line int) trace.SiteID {
		s := trace.NativeSite(module+function, 1)
		s.Module, s.Function, s.File, s.Line = module, function, "app.c", line
		host.Sites = append(host.Sites, s)
		return s.ID
	}
	for rank, functions := range ranks {
		var tasks []trace.Task
		for i := range 4 {
			stack := []trace.SiteID{site("/home/app", "main", 7)}
			if function := functions[i%len(functions)]; function != "" {
				stack = []trace.SiteID{site("/usr/lib/libmpi.so.40", function, 0), stack[0]}
			}
			tasks = append(tasks, trace.Task{TID: 1, At: trace.Time(i) * trace.Time(time.Second), Activity: trace.Computing, Stack: stack, Watched: true, Steady: 1})
		}
		host.Ranks = append(host.Ranks, &trace.Rank{Rank: int32(rank), PID: 1, Program: "/home/app", Process: trace.Process{Earlier: tasks[:3], Tasks: tasks[3:]}})
	}
	if change != nil {
		change(host)
	}
	dir := t.TempDir()
	if err := attach.WriteParts(dir, []*trace.Host{host}); err != nil {
		t.Fatal(err)
	}
	opened, err := trace.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	return storytest.ReportOn(t, opened.Jobs[0])
}

func TestWhatStacksAloneShow(t *testing.T) {
	type ranks = [][]string
	receives := ranks{{"PMPI_Recv"}, {"mpi_recv_"}}
	for name, c := range map[string]struct {
		ranks    ranks
		change   func(*trace.Host)
		kind     report.Kind
		severity report.Severity
	}{
		"all receive":          {receives, nil, report.Deadlock, report.Error},
		"all send":             {ranks{{"MPI_Send"}, {"MPI_Ssend"}}, nil, report.Deadlock, report.Error},
		"one has finalized":    {ranks{{"MPI_Finalize"}, {"MPI_Bcast"}}, nil, report.CollectiveMismatch, report.Error},
		"a long transfer":      {ranks{{"MPI_Send"}, {"MPI_Recv"}, {"MPI_Barrier"}}, nil, report.UnexplainedStall, report.Warning},
		"a long collective":    {ranks{{"MPI_Alltoall"}, {"MPI_Alltoall"}}, nil, report.UnexplainedStall, report.Warning},
		"a long write":         {ranks{{"MPI_File_write_all"}, {"MPI_Barrier"}}, nil, report.CollectiveMismatch, report.Warning},
		"a serial phase":       {ranks{{""}, {"MPI_Test", ""}}, nil, report.RankOutsideMPI, report.Warning},
		"one goes on":          {ranks{{"MPI_Recv", ""}, {"MPI_Recv"}}, nil, "", ""},
		"all compute":          {ranks{{""}, {"MPI_Wtime", ""}}, nil, "", ""},
		"short receives":       {receives, func(h *trace.Host) { h.Ranks[0].Process.Tasks[0].Steady = 0 }, "", ""},
		"unwatched receives":   {receives, func(h *trace.Host) { h.Ranks[0].Process.Tasks[0].Watched = false }, report.Deadlock, report.Warning},
		"starved receives":     {receives, func(h *trace.Host) { h.Ranks[0].Process.Tasks[0].Starved = true }, report.Deadlock, report.Warning},
		"a spawned job works":  {receives, func(h *trace.Host) { h.Attached.OtherJobs = 1 }, report.Deadlock, report.Warning},
		"the sender is unseen": {receives, func(h *trace.Host) { h.JobSize = 3 }, report.UnexplainedStall, report.Warning},
	} {
		var got report.Finding
		if r := sampledJob(t, c.change, c.ranks...); len(r.Findings) > 0 {
			got = r.Findings[0]
		}
		if got.Kind != c.kind || got.Severity != c.severity {
			t.Errorf("%s: got %s %s: %s", name, got.Severity, got.Kind, got.Summary)
		}
	}
}
