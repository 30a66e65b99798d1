package rdma

import (
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/trace"
)

func TestTheLifeOfAConnection(t *testing.T) {
	h, _ := newSoftRoCE(t)
	const start = trace.PSNs - 50
	for i, step := range []struct {
		state, send, receive uint32
		moved                bool
	}{
		{initial, 0, 0, false},
		{ready, start, 7000, false}, // its first numbers
		{ready, 50, 7000, true},     // past the wrap
		{ready, start + 10, 7000, false},
		{ready, 50, 7000, false}, // sent again
		{ready, 51, 7001, false}, // keepalives
		{ready, 51, 7100, true},
		{inAnError, 900, 7100, false},
	} {
		h.pairs = []pair{{rankPID, rc, step.state, 17, 33, step.send, step.receive}}
		if h.step().Moved != step.moved {
			t.Errorf("step %d: want moved = %v", i, step.moved)
		}
	}
	if !h.journal.Changed {
		t.Error("the failure called for no snapshot")
	}
	h.pairs = nil
	h.step()
	want := []trace.QueuePair{{
		Rank: 3, Port: "rxe0:1", Type: "RC", Number: 17, Remote: 33, State: "ERR", Closed: true,
		First: second, Last: 8 * second, Changed: 8 * second, Failed: 8 * second,
		SendPSN: 51, ReceivePSN: 7100, Sent: 101, Received: 100, Spoke: 6 * second, Heard: 7 * second, Moved: 7 * second,
	}}
	if state := h.state(); !slices.Equal(state.QueuePairs, want) || !state.Sources.QueuePairs || state.Sources.NoQueuePairs != "" {
		t.Errorf("got %+v", state)
	}
}

func TestOnlyTheRanksConnectionsAreProgress(t *testing.T) {
	h, _ := newSoftRoCE(t)
	h.write("proc", files{"101/status": "Tgid:\t100", "200/status": "Tgid:\t200"})
	for psn := uint32(0); psn < 3000; psn += 1000 {
		h.pairs = []pair{{101, ud, ready, 17, 0, psn, 0}, {200, rc, ready, 18, 40, psn, psn}, {0, rc, ready, 19, 41, psn, psn}}
		if h.step().Moved {
			t.Error("datagrams, another process or the kernel made progress")
		}
	}
	if got := h.state().QueuePairs; len(got) != 1 || got[0].Rank != 3 || got[0].Type != "UD" {
		t.Errorf("want that of the rank's thread, got %+v", got)
	}
}

func TestANumberThatIsUsedAgain(t *testing.T) {
	h, _ := newSoftRoCE(t)
	h.pairs = []pair{{rankPID, rc, ready, 17, 33, 10, 10}}
	h.step()
	h.pairs = []pair{{rankPID, rc, ready, 17, 34, 5000, 5000}}
	if moved, got := h.step().Moved, h.state().QueuePairs; moved || len(got) != 2 || got[0].Remote != 34 || !got[1].Closed {
		t.Errorf("moved: %v; got %+v", moved, got)
	}
}

func TestAListThatBreaksOffClosesNothing(t *testing.T) {
	h, _ := newSoftRoCE(t)
	h.pairs = []pair{{rankPID, rc, ready, 17, 33, 0, 0}, {rankPID, rc, ready, 18, 34, 0, 0}}
	h.step()
	h.pairs, h.failure = []pair{{rankPID, rc, ready, 17, 33, 100, 0}}, unix.EOPNOTSUPP
	moved, state := h.step().Moved, h.state()
	if !moved || len(state.QueuePairs) != 2 || state.QueuePairs[1].Closed {
		t.Errorf("moved: %v; got %+v", moved, state.QueuePairs)
	}
	wantHidden(t, state, "not supported")
}

func TestAMessageThatIsCutShort(t *testing.T) {
	h := &host{name: "rxe0", pairs: []pair{{rankPID, rc, ready, 17, 33, 0, 0}}}
	messages, _ := h.dump(0)
	whole := messages[0]
	list, err := parseQueuePairs("rxe0", [][]byte{whole[:len(whole)-8], whole})
	if err == nil || len(list) != 1 {
		t.Errorf("got %+v and %v", list, err)
	}
}

func TestManyQueuePairsAreListedRarelyAndBounded(t *testing.T) {
	h, _ := newSoftRoCE(t)
	for number := range uint32(1000) {
		h.pairs = append(h.pairs, pair{rankPID, rc, ready, number + 17, 1, 0, 0})
	}
	h.pairs[999].state = inAnError
	for range 20 {
		h.step()
	}
	state := h.state()
	if h.dumps != 2 || len(state.QueuePairs) != maxQueuePairs || state.OmittedQueuePairs != 1000-maxQueuePairs || state.QueuePairs[0].State != "ERR" {
		t.Errorf("%d lists kept %d and omitted %d", h.dumps, len(state.QueuePairs), state.OmittedQueuePairs)
	}

	h, _ = newSoftRoCE(t)
	h.count = 100_000
	if h.step(); h.dumps != 0 {
		t.Error("100,000 queue pairs were listed")
	}
	wantHidden(t, h.state(), "100000 queue pairs")
}

func TestARanksEndIsReadAtOnce(t *testing.T) {
	h, dir := newSoftRoCE(t)
	h.pairs = []pair{{rankPID, rc, ready, 17, 33, 0, 0}}
	h.step()
	h.pairs[0].state = inAnError
	h.write(dir, files{"retry_exceeded_err": 1})
	for i, ending := range []bool{false, true} {
		h.Sample(h.now+trace.Time(i+1), ending)
		if state := h.state(); (state.QueuePairs[0].Failed != 0) != ending || (len(state.Ports[0].Errors) > 0) != ending {
			t.Errorf("ending: %v; got %+v", ending, state)
		}
	}
}

func TestOthersTrafficDoesNotHideAStallForEver(t *testing.T) {
	for name, test := range map[string]struct {
		progress   Progress
		stallAfter time.Duration
		want       trace.Time
	}{
		"an idle port":             {Progress{Memory: 1 << 30}, time.Second, 0},
		"more than the ranks have": {Progress{Carried: 1 << 30, Memory: 1 << 30}, time.Second, 5 * second},
		"a trickle":                {Progress{Carried: 1 << 20, Memory: 1 << 30}, time.Second, 120 * second},
		"a patient user":           {Progress{Carried: 1 << 20, Memory: 1 << 30}, time.Minute, 300 * second},
	} {
		var doubt Doubt
		for _, call := range []trace.Time{second, 1000 * second} { // each call gets the same
			last := call
			for now := call + second; now < call+900*second; now += second {
				if doubt.Grants(test.progress, last, now, test.stallAfter) {
					last = now
				}
			}
			if last-call != test.want {
				t.Errorf("%s was progress for %v", name, time.Duration(last-call))
			}
		}
	}
}
