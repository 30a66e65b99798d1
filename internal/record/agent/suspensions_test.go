package agent

import (
	"slices"
	"testing"

	"mpitrace/trace"
)

func TestSuspensionsAreJoinedAndBounded(t *testing.T) {
	var s suspensions
	s.add(10, 20)
	s.add(30, 40)
	s.add(15, 35)
	for i := range trace.Time(2 * maxSuspensions) {
		s.add(100+10*i, 101+10*i)
	}
	if len(s) != maxSuspensions || !slices.Contains(s, trace.Suspension{From: 10, To: 40}) {
		t.Errorf("got %v", s)
	}
}
