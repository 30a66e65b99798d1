package hang_test

import (
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func object(j *tracetest.Job, kind trace.CommKind, name string, members ...int) *trace.Comm {
	comm := j.Comm(name, members...)
	comm.Kind = kind
	return comm
}

func lock(r *tracetest.Rank, window *trace.Comm, target int, kind string) *tracetest.Call {
	return r.Collective("MPI_Win_lock", target, 0).On(window).With(func(s *trace.Signature) { s.Op = kind })
}

func TestDeadlocks(t *testing.T) {
	storytest.WantVerdicts(t, []storytest.Verdict{
		{Name: "sends past the eager limit", Size: 3, Tell: func(j *tracetest.Job) {
			for i := range 2 {
				j.Rank(i).Send(1-i, 5, 1024).At("swap app.c:12")
				j.Rank(i).Recv(1-i, 5, 1024)
				j.Rank(i).Send(1-i, 5, 1<<20).At("swap app.c:12").Hang()
			}
			storytest.InBarrier(j, 2)
		}, Kind: report.Deadlock, Culprits: []int32{0, 1}, Waiting: []int32{2}, Call: "MPI_Send",
			Phrases: []string{"rank 0 waits for rank 1 in MPI_Send", "swap (app.c:12)", "completed was 1 KiB; the one that blocks is 1 MiB"}},
		{Name: "a ring of a thousand receives", Size: 1000, Tell: func(j *tracetest.Job) {
			for r := range j.All {
				r.Recv((r.ID+1)%1000, 0, 8).Hang()
			}
		}, Kind: report.Deadlock, Culprits: storytest.UpTo(0, 999), Phrases: []string{"ranks 0-999", "cycle of 1,000 ranks"}},
		{Name: "many pairs", Size: 100, Tell: func(j *tracetest.Job) {
			for r := range j.All {
				r.Message("MPI_Ssend", r.ID^1, 0, 8).Hang()
			}
		}, Kind: report.Deadlock, Culprits: storytest.UpTo(0, 99), Phrases: []string{"one of 50 separate cycles"}},
		{Name: "a send to oneself", Size: 2, Tell: func(j *tracetest.Job) {
			j.Rank(0).Message("MPI_Ssend", 0, 0, 8).Hang()
			storytest.InBarrier(j, 1)
		}, Kind: report.Deadlock, Culprits: []int32{0}, Waiting: []int32{1}, Phrases: []string{"waits for itself"}},
		{Name: "a skipped halo exchange", Size: 4, Tell: func(j *tracetest.Job) {
			for _, i := range []int{0, 1, 3} {
				r, left, right := j.Rank(i), (i+3)%4, (i+1)%4
				wait := r.Wait(r.Irecv(left, 1, 16).At("app.c:16"), r.Irecv(right, 2, 16).At("app.c:17"), r.Isend(right, 1, 16), r.Isend(left, 2, 16))
				if i != 0 {
					wait.Hang()
				}
			}
			storytest.InBarrier(j, 0, 2)
		}, Kind: report.Deadlock, Culprits: []int32{2}, Waiting: []int32{0, 1, 3}, Call: "MPI_Waitall",
			Phrases: []string{"on its MPI_Irecv (16 B from rank 2, tag 2", "app.c:17"}},
		{Name: "a chain behind a skipped send", Size: 4, Tell: func(j *tracetest.Job) {
			storytest.InBarrier(j, 0)
			for i := 1; i < 4; i++ {
				j.Rank(i).Recv(i-1, 0, 8).Hang()
			}
		}, Kind: report.Deadlock, Culprits: []int32{0, 1}, Waiting: []int32{2, 3}, Call: "MPI_Recv"},
		{Name: "rows and columns in opposite orders", Size: 4, Tell: func(j *tracetest.Job) {
			for i, comm := range []*trace.Comm{j.Comm("", 0, 1), j.Comm("", 1, 3), j.Comm("", 0, 2), j.Comm("", 2, 3)} {
				j.Rank(i).Allreduce(4).On(comm).Hang()
			}
		}, Kind: report.Deadlock, Culprits: storytest.UpTo(0, 3), Phrases: []string{"different communicators", "the communicator of ranks 1,3"}},
		{Name: "one rank on the wrong communicator", Size: 4, Tell: func(j *tracetest.Job) {
			j.Rank(2).Barrier().On(j.Comm("solver", 0, 1, 2, 3)).Hang()
			storytest.InBarrier(j, 0, 1, 3)
		}, Kind: report.Deadlock, Culprits: []int32{2}, Waiting: []int32{0, 1, 3}, Phrases: []string{`communicator "solver"`}},
		{Name: "across an intercommunicator", Size: 4, Tell: func(j *tracetest.Job) {
			bridge := j.Comm("", 0, 1)
			bridge.Remote = tracetest.Members(2, 3)
			j.Rank(0).Recv(2, 0, 8).On(bridge).Hang()
			j.Rank(2).Recv(0, 0, 8).On(bridge).Hang()
			j.Rank(1).Recv(trace.AnySource, 0, 8).On(bridge).Hang()
			j.Rank(3).Recv(0, 0, 8).On(bridge).Hang()
		}, Kind: report.Deadlock, Culprits: []int32{0, 2}, Waiting: []int32{1, 3}, Phrases: []string{"intercommunicator"}},
		{Name: "persistent receives", Size: 2, Tell: func(j *tracetest.Job) {
			for r := range j.All {
				request := r.Message("MPI_Recv_init", 1-r.ID, 3, 8).At("setup app.c:5")
				r.OnRequests("MPI_Start", request)
				r.Wait(request).Hang()
			}
		}, Kind: report.Deadlock, Culprits: []int32{0, 1}, Call: "MPI_Wait", Phrases: []string{"MPI_Recv_init", "setup (app.c:5)"}},
		{Name: "Waitany with no way out", Size: 3, Tell: func(j *tracetest.Job) {
			r := j.Rank(0)
			r.OnRequests("MPI_Waitany", r.Irecv(1, 0, 8), r.Irecv(2, 0, 8)).Hang()
			j.Rank(1).Recv(0, 0, 8).Hang()
			j.Rank(2).Recv(0, 0, 8).Hang()
		}, Kind: report.Deadlock, Culprits: storytest.UpTo(0, 2)},
		{Name: "a polling loop", Size: 2, Tell: func(j *tracetest.Job) {
			storytest.InBarrier(j, 0)
			j.Rank(1).OnRequests("MPI_Test", j.Rank(1).Message("MPI_Issend", 0, 8, 4)).Hang()
		}, Kind: report.Deadlock, Culprits: []int32{0, 1}, Call: "MPI_Test", Phrases: []string{"polling MPI_Test", "MPI_Issend"}},
		{Name: "a polling loop that may yet give up", Size: 2, Tell: func(j *tracetest.Job) {
			j.Running = true
			for r := range j.All {
				r.Message("MPI_Iprobe", 1-r.ID, 0, 0).Hang()
			}
		}, Kind: report.Deadlock, Severity: report.Warning, Culprits: []int32{0, 1}},
		{Name: "polls with long pauses", Size: 2, Tell: func(j *tracetest.Job) {
			j.Running = true
			for r := range j.All {
				r.Message("MPI_Iprobe", 1-r.ID, 0, 0).FailedPolls(40, 0).Hang()
			}
		}, Kind: report.UnexplainedStall, Severity: report.Warning, Culprits: []int32{0, 1}, Phrases: []string{"not certain"}},
		{Name: "a short run of quick polls, as between small updates on a starved host", Size: 2, Tell: func(j *tracetest.Job) {
			j.Running = true
			j.Rank(0).Recv(trace.AnySource, 0, 8).Hang()
			j.Rank(1).OnRequests("MPI_Testany", j.Rank(1).Irecv(trace.AnySource, 0, 8)).FailedPolls(1000, 0).Hang()
		}, Kind: report.UnexplainedStall, Severity: report.Warning, Culprits: []int32{0, 1}, Phrases: []string{"not certain", "polling MPI_Testany"}},
		{Name: "a lock held across a receive", Size: 2, Tell: func(j *tracetest.Job) {
			window := object(j, trace.Window, "", 0, 1)
			lock(j.Rank(0), window, 0, "exclusive").At("app.c:12")
			j.Rank(0).Recv(1, 1, 4).Hang()
			lock(j.Rank(1), window, 0, "shared").Hang()
		}, Kind: report.Deadlock, Culprits: []int32{0, 1}, Call: "MPI_Win_lock", Phrases: []string{"lock that rank 0 holds", "app.c:12"}},
		{Name: "two ranks, while the others run on", Size: 4, Tell: func(j *tracetest.Job) {
			j.Running, j.Quiet = true, time.Millisecond
			for i := range 2 {
				j.Rank(i).Recv(1-i, 0, 8).Hang()
				for range 20 {
					j.Rank(2+i).Compute(time.Second).Sendrecv(3-i, 3-i, 0, 8)
				}
			}
		}, Kind: report.Deadlock, Culprits: []int32{0, 1}, Phrases: []string{"RUNNING"}},
		{Name: "ended by a watchdog in one rank", Size: 3, Tell: func(j *tracetest.Job) {
			j.Rank(0).Recv(1, 0, 8).Hang()
			j.Rank(1).Recv(0, 0, 8).Hang()
			storytest.InBarrier(j, 2)
			j.Rank(2).End(trace.End{Kind: trace.Signaled, Signal: "SIGALRM", At: j.Host(0).Time(3 * time.Second)})
		}, Kind: report.Deadlock, Culprits: []int32{0, 1}, Waiting: []int32{2}},
		{Name: "threads that were never inspected", Size: 2, Tell: func(j *tracetest.Job) {
			for r := range j.All {
				r.Edit = func(state *trace.Rank) { state.Threading = "multiple" }
				r.Recv(1-r.ID, 0, 8).Hang()
			}
		}, Kind: report.Deadlock, Culprits: []int32{0, 1}, Phrases: []string{"probably", "not proven"}},
	})
}
