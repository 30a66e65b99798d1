package otf2_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mpitrace/export"
	"mpitrace/export/internal/exporttest"
	"mpitrace/export/otf2"
	"mpitrace/internal/test/otf2test"
	"mpitrace/internal/test/simulate"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func write(t *testing.T, source export.Source) (anchor, notices string) {
	t.Helper()
	dir := t.TempDir()
	told, err := otf2.Write(dir, "traces", source)
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, "traces.otf2"), strings.Join(told, "\n")
}

func read(t *testing.T, source export.Source) (archive *otf2test.Archive, notices string) {
	t.Helper()
	anchor, notices := write(t, source)
	return otf2test.Read(t, anchor), notices
}

func wantIn(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}

// one returns the only event of a rank that has the kind and the phrases.
func one(t *testing.T, a *otf2test.Archive, rank int32, kind string, phrases ...string) otf2test.Event {
	t.Helper()
	var found []otf2test.Event
	for _, e := range a.Where(kind, phrases...) {
		if e.Rank() == rank {
			found = append(found, e)
		}
	}
	if len(found) != 1 {
		t.Fatalf("rank %d has %d of %s with %q, among %+v", rank, len(found), kind, phrases, a.Where(kind))
	}
	return found[0]
}

func TestMessagesAndCollectives(t *testing.T) {
	job := tracetest.New(3).OnHosts(2)
	reversed := job.Comm("reversed", 2, 1, 0)
	first, last := job.Rank(0), job.Rank(2)
	first.Send(2, 7, 100).On(reversed).At("solve solver.c:20")
	last.Wait(last.Irecv(trace.AnySource, trace.AnyTag, 4096).On(reversed))
	standing := first.Message("MPI_Send_init", 2, 8, 16)
	for range 2 {
		first.OnRequests("MPI_Start", standing)
		first.Wait(standing)
		last.Recv(0, 8, 16)
	}
	for r := range job.All {
		r.Bcast(2, 64).On(reversed)
		r.Wait(r.Collective("MPI_Ireduce", 1, 24))
	}
	job.Rank(1).NewThread().Compute(time.Second).Sendrecv(1, 1, 9, 32)
	source := exporttest.Source(t, job.Finalize().Build(t))
	a, _ := read(t, source)
	a.WantCounts(t, source.Job)
	a.WantMatched(t)

	wantIn(t, a.Definitions, `Name: "h1"`, `Name: "h2"`, `Name: "MPI Rank 2"`, `LOCATION 4294967297 Name: "thread 1"`,
		`Role: POINT2POINT`, `Role: COLL_ONE2ALL`, `solver.c"`, `Begin: 20`, `Name: "reversed"`)
	sent := one(t, a, 0, "MPI_SEND", `Receiver: 0 ("thread 0" <2>), Communicator: "reversed"`, "Tag: 7, Length: 100")
	received := one(t, a, 2, "MPI_IRECV", `Sender: 2 ("thread 0" <0>), Communicator: "reversed"`, "Tag: 7, Length: 100")
	if received.Time < sent.Time || received.Time > sent.Time+uint64(time.Second) {
		t.Errorf("on hosts whose clocks differ, %+v is received as %+v", sent, received)
	}
	one(t, a, 2, "MPI_COLLECTIVE_END", "BCAST", `Root: 0 ("thread 0" <2>), Sent: 64, Received: 0`)
	one(t, a, 0, "MPI_COLLECTIVE_END", "BCAST", "Sent: 0, Received: 64")
	one(t, a, 1, "NON_BLOCKING_COLLECTIVE_COMPLETE", "REDUCE", "Root: 1 ", "Sent: 24, Received: 24")
	one(t, a, 0, "NON_BLOCKING_COLLECTIVE_COMPLETE", "REDUCE", "Sent: 24, Received: 0")
}

func TestIntercommunicator(t *testing.T) {
	job := tracetest.New(3)
	inter := job.Comm("inter", 0, 1)
	inter.Remote = tracetest.Members(2)
	job.Rank(1).Send(2, 3, 4).On(inter)
	job.Rank(2).Recv(1, 3, 4).On(inter)
	a, _ := read(t, exporttest.Source(t, job.Finalize().Build(t)))
	wantIn(t, a.Definitions, "INTER_COMM 1 ")
	one(t, a, 1, "MPI_SEND", `Receiver: 0 ("thread 0" <2>)`)
	one(t, a, 2, "MPI_RECV", `Sender: 1 ("thread 0" <1>)`)
}

func TestPeersInAnotherJobAreLeftOut(t *testing.T) {
	job := tracetest.New(2)
	merged := job.Comm("merged", 1, 0, trace.OutsideJob)
	job.Rank(0).Send(trace.OutsideJob, 1, 8).On(merged).Takes(time.Millisecond)
	job.Rank(0).Send(1, 2, 8).On(merged)
	job.Rank(1).Recv(0, 2, 8).On(merged)
	a, notices := read(t, exporttest.Source(t, job.Finalize().Build(t)))
	a.WantMatched(t)
	one(t, a, 0, "MPI_SEND", `Receiver: 1 ("thread 0" <1>), Communicator: "other communicators"`)
	wantIn(t, notices, "left out 1 operation ")
}

func TestSeveralChunks(t *testing.T) {
	source := exporttest.Simulated(t, simulate.Options{Ranks: 2, Hosts: 2, Calls: 40_000})
	anchor, _ := write(t, source)
	if info, err := os.Stat(strings.TrimSuffix(anchor, otf2.Suffix) + "/0.evt"); err != nil || info.Size() <= 2*256<<10 {
		t.Fatalf("want three chunks of events: %+v, %v", info, err)
	}
	a := otf2test.Read(t, anchor)
	a.WantCounts(t, source.Job)
	a.WantMatched(t)
}

func TestSeveralChunksOfDefinitions(t *testing.T) {
	job := tracetest.New(100)
	everyone := make([]int, 100)
	for i := range everyone {
		everyone[i] = 99 - i
	}
	for i := range 600 {
		name := strings.Repeat("x", 300+i) // and a length that takes more than a byte
		job.Rank(0).Sendrecv(0, 0, 0, 8).On(job.Comm(name, everyone...))
	}
	anchor, _ := write(t, exporttest.Source(t, job.Finalize().Build(t)))
	if info, err := os.Stat(strings.TrimSuffix(anchor, otf2.Suffix) + ".def"); err != nil || info.Size() <= 256<<10 {
		t.Fatalf("want two chunks of definitions: %+v, %v", info, err)
	}
	one(t, otf2test.Read(t, anchor), 0, "MPI_SEND", "Receiver: 99 ", `"`+strings.Repeat("x", 899)+`"`)
}

func TestCallsThatNeverReturned(t *testing.T) {
	job := tracetest.New(4)
	job.Rank(0).Send(1, 5, 1<<20).Hang()
	job.Rank(1).Wait(job.Rank(1).Irecv(2, 6, 8)).Hang()
	job.Rank(2).Barrier().Hang()
	job.Rank(3).Message("MPI_Iprobe", 0, 0, 0).FailedPolls(1000, time.Second)
	job.Rank(3).Kill("SIGKILL")
	source := exporttest.Source(t, job.Build(t))
	a, notices := read(t, source)
	a.WantCounts(t, source.Job)
	one(t, a, 0, "ENTER", "MPI_Send", "never_returned", "peer=1 tag=5")
	one(t, a, 1, "ENTER", "MPI_Wait", "never_returned", "request=MPI_Irecv", "peer=2 tag=6")
	one(t, a, 1, "MPI_IRECV_REQUEST")
	one(t, a, 2, "ENTER", "MPI_Barrier", "never_returned")
	one(t, a, 3, "ENTER", "polling MPI_Iprobe", "UINT64; 1000)")
	one(t, a, 3, "LEAVE", "killed by SIGKILL")
	if received := a.Where("MPI_IRECV"); len(received) > 0 {
		t.Errorf("nothing arrived, yet there is %+v", received)
	}
	wantIn(t, notices, "3 calls had not returned", "1,000 failed polls")
}

func TestGapInHistory(t *testing.T) {
	a, notices := read(t, exporttest.Source(t, exporttest.Story().Build(t)))
	from, to := one(t, a, 0, "MEASUREMENT_ON_OFF", "OFF"), one(t, a, 0, "LEAVE", "history not in the trace")
	sends := a.Where("MPI_SEND", "Tag: 1,")
	if len(sends) != 190 || sends[49].Time >= from.Time || to.Time != sends[50].Time || from.Time >= to.Time {
		t.Errorf("%d sends around a gap from %d to %d", len(sends), from.Time, to.Time)
	}
	wantIn(t, notices, "1 gap")
}

func TestRequestsAcrossAGap(t *testing.T) {
	job := tracetest.New(2)
	for r := range job.All {
		r.Wait(r.Irecv(1-r.ID, 1, 8), r.Isend(1-r.ID, 1, 8)).Lost()
		r.Wait(r.Irecv(1-r.ID, 2, 8).Lost(), r.Isend(1-r.ID, 2, 8).Lost())
	}
	a, _ := read(t, exporttest.Source(t, job.Finalize().Build(t)))
	if received := one(t, a, 0, "MPI_IRECV", "Tag: 2,"); received.Number("Request") != 3 || len(a.Where("MPI_ISEND_COMPLETE")) > 0 {
		t.Errorf("a request from before the gap is ended by a later one: %+v", a.Events)
	}
}

func TestSelection(t *testing.T) {
	source := exporttest.Source(t, exporttest.Story().Build(t))
	source.Selection = export.Selection{Ranks: export.Ranks{{1, 1}}, From: 500 * time.Millisecond, To: 1200 * time.Millisecond}
	anchor, _ := write(t, source)
	a := otf2test.Read(t, anchor)
	one(t, a, 1, "MPI_RECV", `Sender: 0 ("thread 0" <0>)`, "Tag: 7, Length: 1024")
	if len(a.Where("MPI_RECV")) != 1 || len(a.Where("MPI_SEND")) > 0 {
		t.Errorf("more is there than was selected: %+v", a.Events)
	}
	wantIn(t, otf2test.Print(t, anchor, "-I"), "MPI_COMMUNICATION_COMPLETE", "false", "HUNG")
}
