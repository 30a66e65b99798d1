package analyze_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/textreport"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

type (
	story = tracetest.Job
	ranks = []int32
)

// A verdict is a story, and the finding that must lead its report.
type verdict struct {
	name     string
	size     int
	tell     func(*story)
	kind     report.Kind // empty if the report must have no finding about a hang
	severity report.Severity
	culprits ranks
	waiting  ranks
	call     string
	phrases  []string
}

// wantVerdicts checks each story with its history and without, since a hang needs none.
func wantVerdicts(t *testing.T, verdicts []verdict) {
	t.Helper()
	for _, v := range verdicts {
		t.Run(v.name, func(t *testing.T) {
			told := tracetest.New(v.size)
			v.tell(told)
			job := told.Build(t)
			for _, stateOnly := range []bool{true, false} {
				r, err := analyze.Job(job, analyze.Options{StateOnly: stateOnly})
				if err != nil {
					t.Fatal(err)
				}
				var text strings.Builder
				if err := textreport.Verdict(&text, r); err != nil {
					t.Fatal(err)
				}
				if stateOnly {
					t.Log("\n" + text.String())
				}
				v.check(t, r, text.String())
			}
		})
	}
}

func (v *verdict) check(t *testing.T, r *report.Report, text string) {
	t.Helper()
	if v.kind == "" {
		if slices.ContainsFunc(r.Findings, func(f report.Finding) bool { return f.Severity != report.Note && f.Kind != report.Straggler }) {
			t.Fatalf("false alarm:\n%s", text)
		}
		return
	}
	if len(r.Findings) == 0 {
		t.Fatalf("want %s, got no finding", v.kind)
	}
	f, severity := r.Findings[0], v.severity
	if severity == "" {
		severity = report.Error
	}
	if f.Kind != v.kind || f.Severity != severity || !slices.Equal(f.Culprits, v.culprits) || !slices.Equal(f.Waiting, v.waiting) || v.call != "" && f.Call != v.call {
		t.Fatalf("want %s %s in %q by %v with %v waiting\ngot  %s %s in %q by %v with %v waiting",
			severity, v.kind, v.call, v.culprits, v.waiting, f.Severity, f.Kind, f.Call, f.Culprits, f.Waiting)
	}
	if len(r.Findings) > 1 && r.Findings[1].Severity == report.Error {
		t.Errorf("one fault has two errors: %+v", r.Findings[1])
	}
	for _, phrase := range v.phrases {
		if !strings.Contains(text, phrase) {
			t.Fatalf("the verdict lacks %q", phrase)
		}
	}
	if lines := strings.Count(text, "\n"); lines > 24 {
		t.Errorf("the verdict has %d lines, and so does not fit a screen", lines)
	}
}

// inBarrier leaves some ranks in a barrier.
func inBarrier(j *story, members ...int) {
	for _, rank := range members {
		j.Rank(rank).Barrier().At("app.c:90").Hang()
	}
}

func upTo(from, to int32) ranks {
	var all ranks
	for rank := from; rank <= to; rank++ {
		all = append(all, rank)
	}
	return all
}

func object(j *story, kind trace.CommKind, name string, members ...int) *trace.Comm {
	comm := j.Comm(name, members...)
	comm.Kind = kind
	return comm
}

func lock(r *tracetest.Rank, window *trace.Comm, target int, kind string) *tracetest.Call {
	return r.Collective("MPI_Win_lock", target, 0).On(window).With(func(s *trace.Signature) { s.Op = kind })
}

func TestDeadlocks(t *testing.T) {
	wantVerdicts(t, []verdict{
		{name: "sends past the eager limit", size: 3, tell: func(j *story) {
			for i := range 2 {
				j.Rank(i).Send(1-i, 5, 1024).At("swap app.c:12")
				j.Rank(i).Recv(1-i, 5, 1024)
				j.Rank(i).Send(1-i, 5, 1<<20).At("swap app.c:12").Hang()
			}
			inBarrier(j, 2)
		}, kind: report.Deadlock, culprits: ranks{0, 1}, waiting: ranks{2}, call: "MPI_Send",
			phrases: []string{"rank 0 waits for rank 1 in MPI_Send", "swap (app.c:12)", "completed was 1 KiB; the one that blocks is 1 MiB"}},
		{name: "a ring of a thousand receives", size: 1000, tell: func(j *story) {
			for r := range j.All {
				r.Recv((r.ID+1)%1000, 0, 8).Hang()
			}
		}, kind: report.Deadlock, culprits: upTo(0, 999), phrases: []string{"ranks 0-999", "cycle of 1,000 ranks"}},
		{name: "many pairs", size: 100, tell: func(j *story) {
			for r := range j.All {
				r.Message("MPI_Ssend", r.ID^1, 0, 8).Hang()
			}
		}, kind: report.Deadlock, culprits: upTo(0, 99), phrases: []string{"one of 50 separate cycles"}},
		{name: "a send to oneself", size: 2, tell: func(j *story) {
			j.Rank(0).Message("MPI_Ssend", 0, 0, 8).Hang()
			inBarrier(j, 1)
		}, kind: report.Deadlock, culprits: ranks{0}, waiting: ranks{1}, phrases: []string{"waits for itself"}},
		{name: "a skipped halo exchange", size: 4, tell: func(j *story) {
			for _, i := range []int{0, 1, 3} {
				r, left, right := j.Rank(i), (i+3)%4, (i+1)%4
				wait := r.Wait(r.Irecv(left, 1, 16).At("app.c:16"), r.Irecv(right, 2, 16).At("app.c:17"), r.Isend(right, 1, 16), r.Isend(left, 2, 16))
				if i != 0 {
					wait.Hang()
				}
			}
			inBarrier(j, 0, 2)
		}, kind: report.Deadlock, culprits: ranks{2}, waiting: ranks{0, 1, 3}, call: "MPI_Waitall",
			phrases: []string{"on its MPI_Irecv (16 B from rank 2, tag 2", "app.c:17"}},
		{name: "a chain behind a skipped send", size: 4, tell: func(j *story) {
			inBarrier(j, 0)
			for i := 1; i < 4; i++ {
				j.Rank(i).Recv(i-1, 0, 8).Hang()
			}
		}, kind: report.Deadlock, culprits: ranks{0, 1}, waiting: ranks{2, 3}, call: "MPI_Recv"},
		{name: "rows and columns in opposite orders", size: 4, tell: func(j *story) {
			for i, comm := range []*trace.Comm{j.Comm("", 0, 1), j.Comm("", 1, 3), j.Comm("", 0, 2), j.Comm("", 2, 3)} {
				j.Rank(i).Allreduce(4).On(comm).Hang()
			}
		}, kind: report.Deadlock, culprits: upTo(0, 3), phrases: []string{"different communicators", "the communicator of ranks 1,3"}},
		{name: "one rank on the wrong communicator", size: 4, tell: func(j *story) {
			j.Rank(2).Barrier().On(j.Comm("solver", 0, 1, 2, 3)).Hang()
			inBarrier(j, 0, 1, 3)
		}, kind: report.Deadlock, culprits: ranks{2}, waiting: ranks{0, 1, 3}, phrases: []string{`communicator "solver"`}},
		{name: "across an intercommunicator", size: 4, tell: func(j *story) {
			bridge := j.Comm("", 0, 1)
			bridge.Remote = tracetest.Members(2, 3)
			j.Rank(0).Recv(2, 0, 8).On(bridge).Hang()
			j.Rank(2).Recv(0, 0, 8).On(bridge).Hang()
			j.Rank(1).Recv(trace.AnySource, 0, 8).On(bridge).Hang()
			j.Rank(3).Recv(0, 0, 8).On(bridge).Hang()
		}, kind: report.Deadlock, culprits: ranks{0, 2}, waiting: ranks{1, 3}, phrases: []string{"intercommunicator"}},
		{name: "persistent receives", size: 2, tell: func(j *story) {
			for r := range j.All {
				request := r.Message("MPI_Recv_init", 1-r.ID, 3, 8).At("setup app.c:5")
				r.OnRequests("MPI_Start", request)
				r.Wait(request).Hang()
			}
		}, kind: report.Deadlock, culprits: ranks{0, 1}, call: "MPI_Wait", phrases: []string{"MPI_Recv_init", "setup (app.c:5)"}},
		{name: "Waitany with no way out", size: 3, tell: func(j *story) {
			r := j.Rank(0)
			r.OnRequests("MPI_Waitany", r.Irecv(1, 0, 8), r.Irecv(2, 0, 8)).Hang()
			j.Rank(1).Recv(0, 0, 8).Hang()
			j.Rank(2).Recv(0, 0, 8).Hang()
		}, kind: report.Deadlock, culprits: upTo(0, 2)},
		{name: "a polling loop", size: 2, tell: func(j *story) {
			inBarrier(j, 0)
			j.Rank(1).OnRequests("MPI_Test", j.Rank(1).Message("MPI_Issend", 0, 8, 4)).Hang()
		}, kind: report.Deadlock, culprits: ranks{0, 1}, call: "MPI_Test", phrases: []string{"polling MPI_Test", "MPI_Issend"}},
		{name: "a polling loop that may yet give up", size: 2, tell: func(j *story) {
			j.Running = true
			for r := range j.All {
				r.Message("MPI_Iprobe", 1-r.ID, 0, 0).Hang()
			}
		}, kind: report.Deadlock, severity: report.Warning, culprits: ranks{0, 1}},
		{name: "polls with long pauses", size: 2, tell: func(j *story) {
			j.Running = true
			for r := range j.All {
				r.Message("MPI_Iprobe", 1-r.ID, 0, 0).FailedPolls(40, 0).Hang()
			}
		}, kind: report.UnexplainedStall, severity: report.Warning, culprits: ranks{0, 1}, phrases: []string{"not certain"}},
		{name: "a short run of quick polls, as between small updates on a starved host", size: 2, tell: func(j *story) {
			j.Running = true
			j.Rank(0).Recv(trace.AnySource, 0, 8).Hang()
			j.Rank(1).OnRequests("MPI_Testany", j.Rank(1).Irecv(trace.AnySource, 0, 8)).FailedPolls(1000, 0).Hang()
		}, kind: report.UnexplainedStall, severity: report.Warning, culprits: ranks{0, 1}, phrases: []string{"not certain", "polling MPI_Testany"}},
		{name: "a lock held across a receive", size: 2, tell: func(j *story) {
			window := object(j, trace.Window, "", 0, 1)
			lock(j.Rank(0), window, 0, "exclusive").At("app.c:12")
			j.Rank(0).Recv(1, 1, 4).Hang()
			lock(j.Rank(1), window, 0, "shared").Hang()
		}, kind: report.Deadlock, culprits: ranks{0, 1}, call: "MPI_Win_lock", phrases: []string{"lock that rank 0 holds", "app.c:12"}},
		{name: "two ranks, while the others run on", size: 4, tell: func(j *story) {
			j.Running, j.Quiet = true, time.Millisecond
			for i := range 2 {
				j.Rank(i).Recv(1-i, 0, 8).Hang()
				for range 20 {
					j.Rank(2+i).Compute(time.Second).Sendrecv(3-i, 3-i, 0, 8)
				}
			}
		}, kind: report.Deadlock, culprits: ranks{0, 1}, phrases: []string{"RUNNING"}},
		{name: "ended by a watchdog in one rank", size: 3, tell: func(j *story) {
			j.Rank(0).Recv(1, 0, 8).Hang()
			j.Rank(1).Recv(0, 0, 8).Hang()
			inBarrier(j, 2)
			j.Rank(2).End(trace.End{Kind: trace.Signaled, Signal: "SIGALRM", At: j.Host(0).Time(3 * time.Second)})
		}, kind: report.Deadlock, culprits: ranks{0, 1}, waiting: ranks{2}},
		{name: "threads that were never inspected", size: 2, tell: func(j *story) {
			for r := range j.All {
				r.Edit = func(state *trace.Rank) { state.Threading = "multiple" }
				r.Recv(1-r.ID, 0, 8).Hang()
			}
		}, kind: report.Deadlock, culprits: ranks{0, 1}, phrases: []string{"probably", "not proven"}},
	})
}

func TestUnmatchedMessages(t *testing.T) {
	wantVerdicts(t, []verdict{
		{name: "another tag", size: 2, tell: func(j *story) {
			j.Rank(0).Send(1, 101, 64)
			j.Rank(0).Recv(1, 9, 64).Hang()
			j.Rank(1).Recv(0, 100, 64).Hang()
		}, kind: report.UnmatchedMessage, culprits: ranks{0, 1}, call: "MPI_Recv", phrases: []string{"rank 0 sent tag 101; rank 1 waits for tag 100"}},
		{name: "another communicator, and the sender has finalized", size: 2, tell: func(j *story) {
			j.Rank(0).Send(1, 7, 64).On(j.Comm("copy", 0, 1))
			j.Rank(0).Finalize().Hang()
			j.Rank(1).Recv(0, 7, 64).Hang()
		}, kind: report.UnmatchedMessage, culprits: ranks{0, 1}, phrases: []string{"same tag, other communicator"}},
		{name: "one sender's tag is wrong for all", size: 4, tell: func(j *story) {
			for i := 1; i < 4; i++ {
				j.Rank(0).Send(i, 2, 8)
				j.Rank(i).Recv(0, 1, 8).Hang()
			}
			inBarrier(j, 0)
		}, kind: report.UnmatchedMessage, culprits: ranks{0}, waiting: upTo(1, 3)},
		{name: "a wildcard that expects too many", size: 4, tell: func(j *story) {
			for i := 1; i < 3; i++ {
				j.Rank(i).Send(0, 0, 8)
				j.Rank(0).Recv(trace.AnySource, 0, 8)
			}
			j.Rank(0).Recv(trace.AnySource, 0, 8).Hang()
			inBarrier(j, 1, 2, 3)
		}, kind: report.UnmatchedMessage, culprits: ranks{0, 3}, waiting: ranks{1, 2}, phrases: []string{"one fewer from rank 3", "1 from ranks 1-2 and 0 from rank 3"}},
		{name: "two threads probe one message", size: 2, tell: func(j *story) {
			winner, loser := j.Rank(0).Thread, j.Rank(0).NewThread()
			j.Rank(1).Send(0, 2, 4)
			inBarrier(j, 1)
			winner.Recv(1, 2, 4)
			winner.Doing(trace.AwaitingThread)
			loser.Message("MPI_Probe", trace.AnySource, 2, 0)
			loser.Compute(time.Second).Recv(1, 2, 4).Hang()
		}, kind: report.UnmatchedMessage, culprits: ranks{0}, waiting: ranks{1}, phrases: []string{"MPI_Mprobe"}},
		{name: "never received, in a job that finished", size: 2, tell: func(j *story) {
			j.Rank(0).Send(1, 3, 8).At("app.c:7")
			j.Finalize()
		}, kind: report.UnmatchedMessage, severity: report.Warning, culprits: ranks{0, 1}, phrases: []string{"COMPLETED", "app.c:7", "never received"}},
		{name: "never completed, in a job that finished", size: 2, tell: func(j *story) {
			j.Rank(0).Isend(1, 3, 8).At("app.c:7")
			j.Rank(1).Recv(0, 3, 8)
			j.Finalize()
		}, kind: report.UnmatchedMessage, severity: report.Warning, culprits: ranks{0}, phrases: []string{"app.c:7", "never completed"}},
	})
}

func TestCollectiveMismatches(t *testing.T) {
	oddOne := func(finish bool, call func(r *tracetest.Rank, odd bool) *tracetest.Call) func(*story) {
		return func(j *story) {
			for r := range j.All {
				if c := call(r, r.ID == 2); !finish {
					c.Hang()
				}
			}
			if finish {
				j.Finalize()
			}
		}
	}
	pick := func(odd bool) int {
		if odd {
			return 1
		}
		return 0
	}
	wantVerdicts(t, []verdict{
		{name: "an extra barrier that shows later", size: 3, tell: oddOne(false, func(r *tracetest.Rank, odd bool) *tracetest.Call {
			for range 40 + pick(odd) {
				r.Barrier().At("batches app.c:7")
			}
			if end := r.Barrier().At("end_phase app.c:9"); odd {
				return end
			}
			return r.Allreduce(4)
		}), kind: report.CollectiveMismatch, culprits: ranks{2}, waiting: ranks{0, 1}, call: "MPI_Allreduce",
			phrases: []string{"diverged earlier, at MPI_Barrier at batches (app.c:7): rank 2 had called it 41 times, and rank 0 40 times"}},
		{name: "root", size: 3, tell: oddOne(false, func(r *tracetest.Rank, odd bool) *tracetest.Call { return r.Bcast(2-pick(odd), 8) }),
			kind: report.CollectiveMismatch, culprits: ranks{2}, waiting: ranks{0, 1}, phrases: []string{"rank 2 names root 1 where ranks 0-1 name root 2"}},
		{name: "size, by luck", size: 3, tell: oddOne(true, func(r *tracetest.Rank, odd bool) *tracetest.Call { return r.Bcast(0, int64(8+pick(odd))) }),
			kind: report.CollectiveMismatch, culprits: ranks{2}, phrases: []string{"COMPLETED", "9 bytes", "by luck"}},
		{name: "operation, by luck", size: 3, tell: oddOne(true, func(r *tracetest.Rank, odd bool) *tracetest.Call {
			return r.Allreduce(8).With(func(s *trace.Signature) { s.Op = []string{"MPI_SUM", "MPI_MAX"}[pick(odd)] })
		}), kind: report.CollectiveMismatch, culprits: ranks{2}, phrases: []string{"rank 2 passes MPI_MAX"}},
		{name: "order of non-blocking ones", size: 3, tell: oddOne(false, func(r *tracetest.Rank, odd bool) *tracetest.Call {
			names := []string{"MPI_Ibarrier", "MPI_Iallreduce"}
			return r.Wait(r.Call(names[pick(odd)]), r.Call(names[1-pick(odd)]))
		}), kind: report.CollectiveMismatch, culprits: ranks{2}, waiting: ranks{0, 1}, call: "MPI_Waitall"},
		{name: "a skipped collective write", size: 3, tell: func(j *story) {
			file := object(j, trace.File, "out.dat", 0, 1, 2)
			j.Rank(0).Call("MPI_File_write_all").On(file).Hang()
			j.Rank(1).Call("MPI_File_write_all").On(file).Hang()
			inBarrier(j, 2)
		}, kind: report.CollectiveMismatch, culprits: ranks{2}, waiting: ranks{0, 1}, call: "MPI_File_write_all", phrases: []string{"out.dat"}},
		{name: "a last barrier on one rank", size: 3, tell: oddOne(false, func(r *tracetest.Rank, odd bool) *tracetest.Call {
			return r.Call([]string{"MPI_Finalize", "MPI_Barrier"}[pick(odd)])
		}), kind: report.CollectiveMismatch, culprits: ranks{2}, waiting: ranks{0, 1}, call: "MPI_Barrier"},
	})
}

func TestRanksThatLeft(t *testing.T) {
	leaves := func(how func(*tracetest.Rank)) func(*story) {
		return func(j *story) {
			j.Quiet = time.Second
			how(j.Rank(1))
			inBarrier(j, 0, 2)
			j.Rank(0).Kill("SIGTERM")
			j.Rank(2).Kill("SIGTERM")
		}
	}
	left := func(name string, how func(*tracetest.Rank), phrases ...string) verdict {
		return verdict{name: name, size: 3, tell: leaves(how), kind: report.RankExited, culprits: ranks{1}, waiting: ranks{0, 2}, phrases: phrases}
	}
	wantVerdicts(t, []verdict{
		left("exit", func(r *tracetest.Rank) { r.Exit(0) }, "FAILED", "exited with status 0 without calling MPI_Finalize", "ranks 0,2 were killed by SIGTERM"),
		left("crash", func(r *tracetest.Rank) { r.Kill("SIGSEGV") }, "crashed with SIGSEGV"),
		left("kill", func(r *tracetest.Rank) { r.Kill("SIGKILL") }, "out-of-memory"),
		left("abort", func(r *tracetest.Rank) { r.Abort(3).At("check app.c:4") }, "MPI_Abort with code 3 at check (app.c:4)"),
		{name: "killed unlike the rest, in no visible order", size: 3, tell: func(j *story) {
			j.Quiet, j.Run = time.Millisecond, &trace.Run{Status: 15}
			for r := range j.All {
				r.Barrier().Hang()
				r.Kill("SIGKILL")
			}
			j.Rank(2).Kill("SIGTERM")
		}, kind: report.RankExited, culprits: ranks{2}, waiting: ranks{0, 1}},
		{name: "finalized a turn too soon", size: 3, tell: func(j *story) {
			for r := range j.All {
				r.Allreduce(8)
				if r.ID == 1 {
					r.Finalize().Hang()
				} else {
					r.Allreduce(8).Hang()
				}
			}
		}, kind: report.RankExited, culprits: ranks{1}, waiting: ranks{0, 2}, call: "MPI_Allreduce", phrases: []string{"2 collectives and rank 1 only 1"}},
		{name: "the whole job, before any stall", size: 3, tell: func(j *story) {
			j.Quiet, j.Run = time.Millisecond, &trace.Run{Signal: "SIGTERM"}
			inBarrier(j, 0, 2)
		}, kind: report.RankExited, waiting: ranks{0, 2}, call: "MPI_Barrier", phrases: []string{"FAILED", "from outside, by SIGTERM"}},
	})
}

func TestRanksOutsideMPI(t *testing.T) {
	serial := func(running bool) func(*story) {
		return func(j *story) {
			j.Running = running
			j.Rank(0).Doing(trace.Computing, "solve app.c:40", "main app.c:80")
			j.Rank(1).Bcast(0, 150<<20).Hang()
			j.Rank(2).Recv(1, 0, 8).Hang()
		}
	}
	wantVerdicts(t, []verdict{
		{name: "a serial phase", size: 3, tell: serial(true), kind: report.RankOutsideMPI, severity: report.Warning, culprits: ranks{0}, waiting: ranks{1, 2},
			phrases: []string{"STALLED", "waiting for rank 0, computing in solve (app.c:40)", "solve (app.c:40) ← main (app.c:80)"}},
		{name: "one that never ended", size: 3, tell: serial(false), kind: report.RankOutsideMPI, culprits: ranks{0}, waiting: ranks{1, 2}, call: "MPI_Bcast",
			phrases: []string{"HUNG", "150 MiB"}},
		{name: "equal stacks", size: 200, tell: func(j *story) {
			inBarrier(j, 0)
			for i := 1; i < 200; i++ {
				j.Rank(i).Doing(trace.Sleeping, "retry app.c:3")
			}
		}, kind: report.RankOutsideMPI, culprits: upTo(1, 199), waiting: ranks{0}, phrases: []string{"stack of ranks 1-199: retry"}},
		{name: "a file lock", size: 2, tell: func(j *story) {
			j.Running = true
			inBarrier(j, 0)
			task := j.Rank(1).Doing(trace.Blocked)
			task.Syscall, task.On, task.HeldBy, task.NoStack = "flock", "/tmp/cache", j.Rank(0).TID(), "ptrace is denied"
		}, kind: report.RankOutsideMPI, culprits: ranks{1}, waiting: ranks{0}, phrases: []string{"flock on /tmp/cache", "rank 0 holds that lock", "ptrace is denied"}},
		{name: "Waitany with a way out", size: 3, tell: func(j *story) {
			r := j.Rank(0)
			r.OnRequests("MPI_Waitany", r.Irecv(1, 0, 8), r.Irecv(2, 0, 8)).Hang()
			j.Rank(1).Recv(0, 0, 8).Hang()
		}, kind: report.RankOutsideMPI, culprits: ranks{2}, waiting: ranks{0, 1}},
		{name: "a wildcard with a way out", size: 3, tell: func(j *story) {
			j.Rank(0).Recv(trace.AnySource, 0, 8).Hang()
			j.Rank(1).Recv(0, 0, 8).Hang()
		}, kind: report.RankOutsideMPI, culprits: ranks{2}, waiting: ranks{0, 1}},
		{name: "listener threads", size: 2, tell: func(j *story) {
			j.Running = true
			for r := range j.All {
				r.Doing(trace.Sleeping)
				r.NewThread().Recv(1-r.ID, 1, 4).Hang()
			}
		}, kind: report.RankOutsideMPI, severity: report.Warning, culprits: ranks{0, 1}},
	})
}

func TestUnexplainedStalls(t *testing.T) {
	wantVerdicts(t, []verdict{
		{name: "calls that match", size: 3, tell: func(j *story) { inBarrier(j, 0, 1, 2) },
			kind: report.UnexplainedStall, waiting: upTo(0, 2), call: "MPI_Barrier", phrases: []string{"ruled out"}},
		{name: "a missing rank is no culprit", size: 3, tell: func(j *story) {
			j.OnHosts(3).Host(2).Missing = true
			inBarrier(j, 0, 1)
		}, kind: report.UnexplainedStall, waiting: ranks{0, 1}, phrases: []string{"rank 2, whose present state the trace lacks"}},
		{name: "a write that does not return", size: 2, tell: func(j *story) {
			inBarrier(j, 0)
			j.Rank(1).Call("MPI_File_write").On(object(j, trace.File, "out.dat", 1)).Hang()
		}, kind: report.UnexplainedStall, waiting: ranks{0, 1}, call: "MPI_File_write", phrases: []string{"file system"}},
	})
}

func TestNoFalseAlarm(t *testing.T) {
	wantVerdicts(t, []verdict{
		{name: "a stall that ended", size: 3, tell: func(j *story) {
			j.Rank(0).Compute(time.Hour)
			for r := range j.All {
				r.Bcast(0, 8)
			}
			j.Finalize()
		}},
		{name: "a cycle that may be an artefact of the moment", size: 2, tell: func(j *story) {
			j.Running, j.Quiet = true, time.Millisecond
			for r := range j.All {
				r.Recv(1-r.ID, 0, 8).Hang()
			}
		}},
		{name: "work between polls", size: 2, tell: func(j *story) {
			j.Running = true
			for r := range j.All {
				r.Process.CPUTime = 4 * time.Second
				r.Doing(trace.Computing)
				r.OnRequests("MPI_Test", r.Irecv(1-r.ID, 0, 8)).FailedPolls(400, 0).Hang()
			}
		}},
		{name: "all compute", size: 2, tell: func(j *story) { j.Running, j.Quiet = true, time.Hour }},
		{name: "all compute beside listener threads", size: 2, tell: func(j *story) {
			j.Running = true
			for r := range j.All {
				r.Doing(trace.Computing)
				r.NewThread().Recv(1-r.ID, 1, 4).Hang()
			}
		}},
		{name: "a cancelled receive and a freed send", size: 2, tell: func(j *story) {
			r := j.Rank(0)
			unneeded := r.Irecv(1, 9, 8)
			r.OnRequests("MPI_Cancel", unneeded)
			r.Wait(unneeded)
			r.OnRequests("MPI_Request_free", r.Isend(1, 0, 8))
			j.Rank(1).Recv(0, 0, 8)
			j.Finalize()
		}},
	})
}
