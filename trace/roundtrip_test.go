package trace

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestEveryFieldOfTheStateIsKept(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		run, host, pulse, log := filled[Run](random), filledHost(random), filled[Pulse](random), filled[NetworkLog](random)
		pulse.Part = testPart
		opened := openBytes(t, seal(t, new(recording).record(t, run).record(t, host).record(t, pulse).record(t, log).bytes()))
		read := opened.Jobs[0].Hosts[0]
		var logs []*NetworkLog
		for log := range read.NetworkLogs() {
			logs = append(logs, log)
		}
		got, want := asJSON(t, []any{opened.Run, read, read.Pulse, logs}), asJSON(t, []any{run, host, pulse, []any{log}})
		if got != want || len(opened.Warnings) > 0 {
			t.Fatalf("read %s\nwant %s\nwarnings: %q", got, want, opened.Warnings)
		}
	}
}

func TestEventsAreKeptToTheNanosecond(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var dictionary []*Call
	for i := range 300 {
		call := filled[Call](random)
		call.Folded = i%5 == 0
		dictionary = append(dictionary, call)
	}
	var file recording
	recorder := file.recorder(2)
	var want []Event
	now := Time(1 << 50)
	for range 3*maxChunkEvents + 100 {
		now += Time(random.Int64N(1 << random.IntN(36)))
		e := Event{Call: dictionary[random.IntN(len(dictionary))], Enter: now - Time(random.Int64N(1<<random.IntN(36))), Exit: now, Count: 1}
		if e.Call.Folded {
			e.Count += random.Uint64N(1 << 30)
		}
		recorder.Add(e.Call, e.Enter, e.Exit, e.Count)
		want = append(want, e)
	}
	job := file.finish(t, recorder).job(t)

	same := map[*Call]*Call{}
	cursor := job.Events(2)
	var calls []*Call
	for batch := cursor.Next(); batch != nil; batch = cursor.Next() {
		if batch.NewCalls {
			calls = batch.Calls
		}
		for _, e := range batch.Events {
			if same[e.Call] == nil && asJSON(t, e.Call) == asJSON(t, want[0].Call) {
				same[e.Call] = want[0].Call
			}
			if (Event{same[e.Call], e.Enter, e.Exit, e.Count}) != want[0] || calls[e.Call.Index()] != e.Call || batch.Gap != nil {
				t.Fatalf("read %s\nwant %s", asJSON(t, e), asJSON(t, want[0]))
			}
			want = want[1:]
		}
	}
	if _, whole := job.Spans(2); len(want) > 0 || !whole || cursor.Err() != nil || job.EventCount(2) != 3*maxChunkEvents+100 {
		t.Errorf("%d events are missing; whole: %v; error: %v", len(want), whole, cursor.Err())
	}
}

func TestThreadsAreMergedByExit(t *testing.T) {
	var file recording
	recorder := file.recorder(0)
	for thread := range uint16(3) {
		call := transfer("MPI_Send", OpSend, 1, 0, int64(thread))
		call.Thread = thread
		for i := range Time(500) {
			recorder.Add(call, 1000+i*30-Time(thread), 1010+i*30-Time(thread), 1)
		}
	}
	job := file.finish(t, recorder).job(t)
	events, _ := readAll(job, 0)
	if len(events) != 1500 || !slices.IsSortedFunc(events, func(a, b Event) int { return cmp.Compare(a.Exit, b.Exit) }) {
		t.Errorf("%d events, or not in order", len(events))
	}
	if last := job.Rank(0).Ledger.Comms[0].Sent[0].Last; last.Bytes != 0 {
		t.Errorf("the last message is that of thread %d", last.Bytes)
	}
}

func TestPingPongTakesUnderFiveBytesACall(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	turns := []*Call{transfer("MPI_Send", OpSend, 1, 0, 8), transfer("MPI_Recv", OpRecv, 1, 0, 8)}
	var file recording
	recorder := file.recorder(0)
	const calls = 100_000
	for i, now := 0, Time(0); i < calls; i++ {
		enter := now + 20 + Time(random.IntN(200))
		now = enter + 100 + Time(random.IntN(20_000))
		recorder.Add(turns[i%2], enter, now, 1)
	}
	if size := len(file.finish(t, recorder).bytes()); size > 5*calls {
		t.Errorf("%d calls take %d bytes", calls, size)
	}
}

// sends records ten sends in each of so many chunks, and starts a stretch at every third.
func sends(t testing.TB, chunks int) *recording {
	file := new(recording)
	recorder := file.recorder(0)
	send := transfer("MPI_Send", OpSend, 1, 9, 8)
	for i := range Time(10 * chunks) {
		file.stretch = int(i / 30)
		if recorder.Add(send, 100*i, 100*i+50, 1); i%10 == 9 {
			recorder.Flush()
		}
	}
	return file.finish(t, recorder)
}

func TestGapHasTheCountsThatHoldAfterIt(t *testing.T) {
	file := sends(t, 7)
	file.chunks = slices.Delete(file.chunks, 1, 3)
	job := file.job(t)
	events, gaps := readAll(job, 0)
	if len(events) != 50 || len(gaps) != 1 || gaps[0].Span != (Span{950, 3000}) || gaps[0].Counts[0].Sent[0].Messages != 30 {
		t.Errorf("%d events, and gaps %s", len(events), asJSON(t, gaps))
	}
	if spans, whole := job.Spans(0); whole || !slices.Equal(spans, []Span{{0, 950}, {3000, 6950}}) {
		t.Errorf("the spans are %v; whole: %v", spans, whole)
	}
}

func TestCountsAreRecoveredAtTheNextCheckpoint(t *testing.T) {
	file := sends(t, 8)
	file.chunks = slices.Delete(slices.Delete(file.chunks, 7, 8), 1, 2)
	_, gaps := readAll(file.job(t), 0)
	if len(gaps) != 3 || gaps[0].Synchronised || !gaps[1].Synchronised || gaps[1].Counts[0].Sent[0].Messages != 30 || gaps[2].From != 6950 {
		t.Errorf("the gaps are %s", asJSON(t, gaps))
	}
}

func TestSkippedCallsAreCountedAndLeaveAGap(t *testing.T) {
	var file recording
	recorder := file.recorder(0)
	send, barrier := transfer("MPI_Send", OpSend, 1, 9, 8), transfer("MPI_Barrier", OpCollective, NoPeer, 0, 0)
	recorder.Add(send, 0, 10, 1)
	recorder.Skip(send, 100, 1000, 5000)
	recorder.Skip(barrier, 20, 1000, 5000)
	recorder.Skip(&Call{Ops: send.Ops}, 3, 0, 5000)
	recorder.Add(send, 6000, 6010, 1)
	recorder.SetSynchronised(false)
	recorder.Skip(send, 1, 10, 7000)
	recorder.Add(barrier, 8000, 8010, 1)
	job := file.finish(t, recorder).job(t)

	events, gaps := readAll(job, 0)
	if len(events) != 3 || len(gaps) != 2 || gaps[1].Synchronised {
		t.Fatalf("%d events, and gaps %s", len(events), asJSON(t, gaps))
	}
	if counts := gaps[0].Counts[0]; counts.Collectives != 20 || counts.Sent[0].Messages != 104 {
		t.Errorf("after the first gap, %s", asJSON(t, counts))
	}
	ledger := job.Rank(0).Ledger
	started, sent := ledger.Totals[0], ledger.Totals[1] // three sends began with no call of their own
	if ledger.Lost != 121 || started.Calls != 0 || started.Bytes != 24 || sent.Calls != 103 || sent.Bytes != 824 || sent.Time != 1030 || len(ledger.Comms[0].Recent) > 0 {
		t.Errorf("the ledger is %s", asJSON(t, ledger))
	}
}

func TestPulseMovesTheSnapshotOn(t *testing.T) {
	for snapshot, want := range map[Time]Time{100: 900, 200: 100} {
		host, pulse := &Host{Part: testPart, At: 100}, &Pulse{Part: testPart, At: 900, Snapshot: snapshot}
		if h := new(recording).record(t, host).record(t, pulse).job(t).Hosts[0]; h.At != want || h.Taken != 100 {
			t.Errorf("after a pulse for snapshot %d, that of %d holds at %d", snapshot, h.Taken, h.At)
		}
	}
}

func TestWallClockIgnoresAStep(t *testing.T) {
	const start, drift = int64(1_700_000_000e9), 200e-6
	wall := func(since time.Duration) int64 { return start + int64(since) + int64(drift*float64(since)) }
	for _, step := range []time.Duration{0, 50 * time.Millisecond, -time.Hour} {
		var h Host
		for since := time.Duration(0); since < 100*time.Second; since += time.Second {
			sample := ClockSample{At: Time(time.Hour + since), Wall: wall(since)}
			if since > 70*time.Second {
				sample.Wall += int64(step)
			}
			h.Clock = append(h.Clock, sample)
		}
		clock := h.WallClock()
		off := time.Duration(clock.Nanos(Time(time.Hour+99*time.Second)) - wall(99*time.Second))
		if off.Abs() > time.Microsecond || clock.Stepped != (step != 0) {
			t.Errorf("with a step of %v, %+v is off by %v", step, clock, off)
		}
	}
}
