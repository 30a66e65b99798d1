package hang_test

import (
	"testing"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func TestRanksOutsideMPI(t *testing.T) {
	serial := func(running bool) func(*tracetest.Job) {
		return func(j *tracetest.Job) {
			j.Running = running
			j.Rank(0).Doing(trace.Computing, "solve app.c:40", "main app.c:80")
			j.Rank(1).Bcast(0, 150<<20).Hang()
			j.Rank(2).Recv(1, 0, 8).Hang()
		}
	}
	storytest.WantVerdicts(t, []storytest.Verdict{
		{Name: "a serial phase", Size: 3, Tell: serial(true), Kind: report.RankOutsideMPI, Severity: report.Warning, Culprits: []int32{0}, Waiting: []int32{1, 2},
			Phrases: []string{"STALLED", "waiting for rank 0, computing in solve (app.c:40)", "solve (app.c:40) ← main (app.c:80)"}},
		{Name: "one that never ended", Size: 3, Tell: serial(false), Kind: report.RankOutsideMPI, Culprits: []int32{0}, Waiting: []int32{1, 2}, Call: "MPI_Bcast",
			Phrases: []string{"HUNG", "150 MiB"}},
		{Name: "equal stacks", Size: 200, Tell: func(j *tracetest.Job) {
			storytest.InBarrier(j, 0)
			for i := 1; i < 200; i++ {
				j.Rank(i).Doing(trace.Sleeping, "retry app.c:3")
			}
		}, Kind: report.RankOutsideMPI, Culprits: storytest.UpTo(1, 199), Waiting: []int32{0}, Phrases: []string{"stack of ranks 1-199: retry"}},
		{Name: "a file lock", Size: 2, Tell: func(j *tracetest.Job) {
			j.Running = true
			storytest.InBarrier(j, 0)
			task := j.Rank(1).Doing(trace.Blocked)
			task.Syscall, task.On, task.HeldBy, task.NoStack = "flock", "/tmp/cache", j.Rank(0).TID(), "ptrace is denied"
		}, Kind: report.RankOutsideMPI, Culprits: []int32{1}, Waiting: []int32{0}, Phrases: []string{"flock on /tmp/cache", "rank 0 holds that lock", "ptrace is denied"}},
		{Name: "Waitany with a way out", Size: 3, Tell: func(j *tracetest.Job) {
			r := j.Rank(0)
			r.OnRequests("MPI_Waitany", r.Irecv(1, 0, 8), r.Irecv(2, 0, 8)).Hang()
			j.Rank(1).Recv(0, 0, 8).Hang()
		}, Kind: report.RankOutsideMPI, Culprits: []int32{2}, Waiting: []int32{0, 1}},
		{Name: "a wildcard with a way out", Size: 3, Tell: func(j *tracetest.Job) {
			j.Rank(0).Recv(trace.AnySource, 0, 8).Hang()
			j.Rank(1).Recv(0, 0, 8).Hang()
		}, Kind: report.RankOutsideMPI, Culprits: []int32{2}, Waiting: []int32{0, 1}},
		{Name: "listener threads", Size: 2, Tell: func(j *tracetest.Job) {
			j.Running = true
			for r := range j.All {
				r.Doing(trace.Sleeping)
				r.NewThread().Recv(1-r.ID, 1, 4).Hang()
			}
		}, Kind: report.RankOutsideMPI, Severity: report.Warning, Culprits: []int32{0, 1}},
	})
}
