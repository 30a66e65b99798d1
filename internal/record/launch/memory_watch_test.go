package launch

import (
	"testing"
	"time"
)

func TestOnlyLastingGrowthHasTheWatcherReadSnapshots(t *testing.T) {
	for name, c := range map[string]struct {
		permille func(second int) int
		want     bool
	}{
		"a leak":     {func(s int) int { return s }, true},
		"start-up":   {func(s int) int { return min(200*s, 900) }, false},
		"a sawtooth": {func(s int) int { return s % 5 * 200 }, false},
	} {
		var trend memoryTrend
		looked := false
		for second := range 600 {
			looked = trend.worthALook(c.permille(second), time.Unix(int64(second), 0)) || looked
		}
		if looked != c.want {
			t.Errorf("%s: looked is %v", name, looked)
		}
	}
}
