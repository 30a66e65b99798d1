package ring

import (
	"testing"
	"time"

	"mpitrace/shim/calls"
	"mpitrace/trace"
)

func TestAMomentIsPlacedOnlyWhereTheCallsTell(t *testing.T) {
	const ms = trace.Time(time.Millisecond)
	recv, test := &trace.Signature{Func: calls.Lookup("MPI_Recv"), Site: 1}, &trace.Signature{Func: calls.Lookup("MPI_Test"), Site: 2}
	th := &thread{reader: &Reader{keepsTimelines: true}}
	add := func(s *trace.Signature, enter, exit trace.Time, count uint64) {
		c := &call{}
		c.Signature, c.Folded = s, s == test
		th.extendTimeline(&event{call: c, enter: enter, exit: exit, count: count})
		th.last = recv
	}
	add(recv, 10*ms, 20*ms, 1)
	add(recv, 20*ms+100, 20*ms+200, 1)
	add(test, 30*ms, 40*ms, 100_000)
	add(test, 50*ms, 60*ms, 10)
	for moment, want := range map[trace.Time]Whereabouts{
		15 * ms:     {In: recv.Func, Site: 1},
		20*ms + 150: {},
		25 * ms:     {Site: 1},
		35 * ms:     {In: test.Func, Site: 2, Polling: true},
		55 * ms:     {Site: 1}, // it works between its polls
	} {
		if got := th.locate(moment); got != want {
			t.Errorf("at %d: got %+v, want %+v", moment, got, want)
		}
	}
}
