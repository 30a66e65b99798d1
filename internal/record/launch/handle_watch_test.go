package launch

import (
	"testing"
	"time"
)

func TestTheWatcherLooksSeldomAndOnlyAtHandlesThatGrow(t *testing.T) {
	for name, c := range map[string]struct {
		held        func(second int) int
		least, most int
	}{
		"a leak":  {func(s int) int { return 100 * s }, 10, 60},
		"a table": {func(int) int { return 5000 }, 0, 0},
		"a few":   {func(s int) int { return s / 2 }, 0, 0},
	} {
		var trend handleTrend
		looks := 0
		for second := range 600 {
			if trend.worthALook(c.held(second), time.Unix(int64(second), 0)) {
				looks++
			}
		}
		if looks < c.least || looks > c.most {
			t.Errorf("%s: %d looks", name, looks)
		}
	}
}
