package netdev

import (
	"slices"
	"testing"
	"time"

	"mpitrace/trace"
)

const second = trace.Time(time.Second)

func TestAStormOfEventsIsBoundedAndCounted(t *testing.T) {
	j := &Journal{}
	for range 10_000 {
		j.Add(trace.NetworkEvent{At: second})
	}
	if log := j.Take(second); len(log.Events) != eventBurst || log.Lost != 10_000-eventBurst {
		t.Errorf("%d events were kept and %d lost", len(log.Events), log.Lost)
	}
}

func TestAPauseEndsACountersSpell(t *testing.T) {
	c := NewCounters("eth0", &Journal{})
	for i, value := range []uint64{10, 10, 13, 13, 13, 13, 13, 13, 13, 14, 14, 18} {
		c.Observe("rx_errors", value, trace.Time(i+1)*second)
	}
	want := []trace.Counter{{
		Name: "rx_errors", Rise: 8, Rises: 3, Rose: 12 * second, Step: 4,
		Rising: 3 * time.Second, First: 2 * second, Spell: 5, Began: 9 * second,
	}}
	if got := c.List(); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
