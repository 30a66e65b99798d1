package agent

import (
	"slices"
	"testing"
	"time"

	"mpitrace/trace"
)

func TestWhatCountsAsASuspension(t *testing.T) {
	slept := trace.Suspension{From: 2e9, To: 8e9}
	for name, c := range map[string]struct {
		now   trace.Process
		slept trace.Suspension
		want  []trace.Suspension
	}{
		"a rank that runs":     {now: trace.Process{At: 2e9, CPUTime: time.Second}},
		"a rank that sleeps":   {now: trace.Process{At: 9e9}},
		"a stopped rank":       {now: trace.Process{At: 2e9, Stopped: true}, want: []trace.Suspension{{From: 1e9, To: 2e9}}},
		"a frozen job":         {trace.Process{At: 9e9, CPUTime: 2 * time.Second}, slept, []trace.Suspension{slept}},
		"only a stopped agent": {trace.Process{At: 9e9, CPUTime: 8 * time.Second}, slept, nil},
	} {
		s := suspensions{slept: c.slept}
		if s.observe(&trace.Process{At: 1e9}, &c.now); !slices.Equal(s.spans, c.want) {
			t.Errorf("%s: got %v, want %v", name, s.spans, c.want)
		}
	}
}

func TestSuspensionsAreJoinedAndBounded(t *testing.T) {
	var s suspensions
	s.add(10, 20)
	s.add(30, 40)
	s.add(15, 35)
	for i := range trace.Time(2 * trace.MostSuspensions) {
		s.add(100+10*i, 101+10*i)
	}
	if len(s.spans) != trace.MostSuspensions || !slices.Contains(s.spans, trace.Suspension{From: 10, To: 40}) {
		t.Errorf("got %v", s)
	}
}
