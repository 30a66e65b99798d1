package agent

import (
	"slices"
	"testing"

	"mpitrace/trace"
)

func TestLikelyCulpritsAreInspectedFirst(t *testing.T) {
	const outside, barrier, receive = 0, 1, 2
	var queue []*inspection
	for pid, place := range []trace.SiteID{barrier, barrier, barrier, receive, barrier, outside} {
		i := &inspection{before: processSample{pid: pid, rank: &rank{}}}
		if place != outside {
			i.inMPI = []int{pid}
			i.before.rank.state = &trace.Rank{Threads: []trace.Thread{{Open: &trace.Signature{Site: place}}}}
		}
		queue = append(queue, i)
	}
	culpritsFirst(queue)
	var got []int
	for _, i := range queue {
		got = append(got, i.before.pid)
	}
	if want := []int{5, 0, 3, 1, 2, 4}; !slices.Equal(got, want) {
		t.Errorf("got the order %v, want %v", got, want)
	}
}

func TestAStallTellsOfStacksThatAreStillToCome(t *testing.T) {
	earlier := []trace.Task{{TID: 1}}
	a := &agent{ranks: []*rank{
		{state: &trace.Rank{}, stacks: rankStacks{underWay: true}},
		{state: &trace.Rank{}, stacks: rankStacks{underWay: true, tasks: earlier}},
		{state: &trace.Rank{Progress: 1}, stacks: rankStacks{tasks: earlier}}, // it has moved since
	}}
	if got := a.missingStacks(); got != nil {
		t.Errorf("before a stall: %q", got)
	}
	a.progress.stalled = true
	if got, want := a.missingStacks(), "there was no time for the stacks of 2 of its 3 ranks"; !slices.Equal(got, []string{want}) {
		t.Errorf("got %q, want %q", got, want)
	}
}
