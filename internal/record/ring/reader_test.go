package ring

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"mpitrace/shim/shm"
	"mpitrace/trace"
)

func TestCallsKeepTheirTimesAndGetWorldRanks(t *testing.T) {
	w := newWriter(t)
	w.exchange()
	events := eventsOf(w.saved(t), 1)
	var names []string
	for _, e := range events {
		names = append(names, e.Call.Func.String())
	}
	if want := []string{"MPI_Send", "MPI_Irecv", "MPI_Test", "MPI_Wait", "MPI_Irecv"}; !slices.Equal(names, want) {
		t.Fatalf("calls %v, want %v", names, want)
	}
	if send := events[0]; send.Enter != 1010 || send.Exit != 1030 || send.Call.Peer != 3 {
		t.Errorf("the send ran from %d to %d, to rank %d", send.Enter, send.Exit, send.Call.Peer)
	}
	if polls := events[2]; !polls.Call.Folded || polls.Count != 500 {
		t.Errorf("polls: %+v", polls)
	}
	if took := events[3].Call.Ops[0]; took.Peer != 2 || took.Tag != 9 || took.Bytes != 48 || !took.Ends {
		t.Errorf("the wildcard took %+v", took)
	}
}

func TestStateShowsTheOpenWaitAndItsRequest(t *testing.T) {
	w := newWriter(t)
	w.exchange()
	rank := w.saved(t).Rank(1)
	thread := rank.Threads[0]
	if thread.Open == nil || thread.Open.Func.String() != "MPI_Wait" || !slices.Equal(thread.Awaits, []uint32{1}) {
		t.Errorf("thread: %+v", thread)
	}
	if len(rank.Requests) != 1 || rank.Requests[0].Peer != trace.AnySource || rank.Ledger.Inexact {
		t.Errorf("requests %+v, inexact %v", rank.Requests, rank.Ledger.Inexact)
	}
}

func TestRingWrapsWithNothingLost(t *testing.T) {
	w := newWriter(t)
	w.define(1, message("MPI_Send", reversed, 0, 5, 8))
	const rounds, perRound = 3, shm.FirstRingWords/2 + 1
	for range rounds {
		for range perRound {
			w.call(1, 1, 2)
		}
		w.reader.Drain()
	}
	if total := w.reader.State().Ledger.Totals[0]; total.Calls != rounds*perRound || total.Time != 2*rounds*perRound {
		t.Errorf("total: %+v", total)
	}
	if w.thread.Tail != w.thread.Head {
		t.Errorf("read %d words of %d", w.thread.Tail, w.thread.Head)
	}
}

func TestSkippedCallsStayInTheTotals(t *testing.T) {
	w := newWriter(t)
	send := message("MPI_Send", reversed, 0, 5, 8)
	w.define(1, send)
	w.call(1, 1, 2)
	w.skipped[0] = shm.Skipped{Key: shm.SkipKey{Signature: send, What: shm.SkippedCall}, Count: 70, Ticks: 140}
	w.header.Skipped, w.header.Overflows = 1, 1
	w.put(shm.TagResume<<48 | 1)
	w.call(1, 1, 2)
	if ledger := w.reader.State().Ledger; ledger.Lost != 70 || ledger.Totals[0].Calls != 72 || ledger.Totals[0].Bytes != 72*8 {
		t.Errorf("ledger: %+v", ledger)
	}
}

func TestDamageEndsTheHistoryAndSparesWhatCameBefore(t *testing.T) {
	w := newWriter(t)
	w.exchange()
	w.put(0xeeee << 48)
	job := w.saved(t)
	if !errors.Is(w.reader.Err(), errDamaged) || !job.Rank(1).Ledger.Inexact || len(eventsOf(job, 1)) != 5 {
		t.Errorf("error %v, with %d events", w.reader.Err(), len(eventsOf(job, 1)))
	}
}

func TestUnfitMemoryIsRefused(t *testing.T) {
	if _, err := newMemory(t, shm.NotesAt, shm.Version); err == nil || !strings.Contains(err.Error(), "too short") {
		t.Errorf("short memory: %v", err)
	}
	if _, err := newMemory(t, shm.ThreadsAt, shm.Version+1); err == nil || !strings.Contains(err.Error(), "different releases") {
		t.Errorf("another version: %v", err)
	}
}
