package simulate

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"mpitrace/trace"
)

func write(t testing.TB, o Options) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.trace")
	if err := Write(path, o); err != nil {
		t.Fatal(err)
	}
	return path
}

func open(t testing.TB, path string) *trace.Job {
	t.Helper()
	opened, err := trace.Open(path)
	if err != nil || len(opened.Warnings) > 0 {
		t.Fatal(err, opened)
	}
	t.Cleanup(func() { _ = opened.Close() })
	return opened.Jobs[0]
}

func TestMessagesMatchAndArriveAfterTheyAreSent(t *testing.T) {
	type channel struct{ from, to, tag int32 }
	for _, ranks := range []int{2, 9, 30} {
		job := open(t, write(t, Options{Ranks: ranks, Hosts: 1, Calls: 5000, Fault: Straggler}))
		sent, received := map[channel][]trace.Time{}, map[channel][]trace.Time{}
		for r := range job.Ranks {
			var now trace.Time
			cursor := job.Events(r.Rank)
			for b := cursor.Next(); b != nil; b = cursor.Next() {
				for _, e := range b.Events {
					if e.Enter < now {
						t.Fatalf("rank %d enters %s before its last call returned", r.Rank, e.Call.Func)
					}
					now = e.Exit
					for _, op := range e.Call.Ops {
						if out := (channel{r.Rank, op.Peer, op.Tag}); op.Kind == trace.OpSend && op.Begins {
							sent[out] = append(sent[out], e.Enter)
						} else if in := (channel{op.Peer, r.Rank, op.Tag}); op.Kind == trace.OpRecv && op.Ends {
							received[in] = append(received[in], e.Exit)
						}
					}
				}
			}
		}
		if len(sent) != ranks*neighbours || len(received) != len(sent) {
			t.Fatalf("%d ranks send on %d channels and receive on %d", ranks, len(sent), len(received))
		}
		for c, times := range sent {
			for i, at := range times {
				if len(received[c]) != len(times) || received[c][i] <= at {
					t.Fatalf("message %d of %v is not received after it was sent", i, c)
				}
			}
		}
	}
}

func TestHangLeavesOnlyTheCulpritOutsideMPI(t *testing.T) {
	o := Options{Ranks: 200, Fault: Hang}
	job := open(t, write(t, o))
	in := map[string]int{}
	for r := range job.Ranks {
		if call := r.Threads[0].Open; call != nil {
			in[call.Func.String()]++
		} else if r.Rank != o.Culprit() {
			t.Errorf("rank %d is outside MPI", r.Rank)
		}
	}
	if in["MPI_Waitall"] != neighbours || in["MPI_Allreduce"] != 199-neighbours || len(job.Hosts) != 4 {
		t.Errorf("the ranks of %d hosts are in %v", len(job.Hosts), in)
	}
}

func BenchmarkOpenHangOf100000Ranks(b *testing.B) {
	path := write(b, Options{Ranks: 100_000, Fault: Hang})
	var job *trace.Job
	for b.Loop() {
		opened, err := trace.Open(path)
		if err != nil {
			b.Fatal(err)
		}
		job = opened.Jobs[0]
		_ = opened.Close()
	}
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapAlloc)/float64(job.Size), "heap-B/rank")
}

func BenchmarkReadEvents(b *testing.B) {
	path := write(b, Options{Ranks: 16, Calls: 2_000_000})
	job := open(b, path)
	events := 0
	for b.Loop() {
		for r := range job.Ranks {
			cursor := job.Events(r.Rank)
			for batch := cursor.Next(); batch != nil; batch = cursor.Next() {
				events += len(batch.Events)
			}
		}
	}
	info, err := os.Stat(path)
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(events)/1e6/b.Elapsed().Seconds(), "Mevents/s")
	b.ReportMetric(float64(info.Size())*float64(b.N)/float64(events), "file-B/event")
}
