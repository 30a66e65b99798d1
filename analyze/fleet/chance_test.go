package fleet

import (
	"math"
	"testing"
)

func TestChancesAreExact(t *testing.T) {
	for name, c := range map[string]struct {
		draws  []draw
		hits   []float64
		misses []float64
		want   float64
	}{
		"Fisher's tea, all cups":    {draws: []draw{{8, 4, 4, 4}}, want: 1.0 / 70},
		"Fisher's tea, three cups":  {draws: []draw{{8, 4, 4, 3}}, want: 17.0 / 70},
		"two classes":               {draws: []draw{{8, 4, 4, 4}, {8, 4, 4, 3}}, want: 33.0 / 4900},
		"a class that always fails": {draws: []draw{{8, 4, 4, 4}, {9, 9, 3, 3}}, want: 1.0 / 70},
		"three coins of four":       {hits: []float64{0.5, 0.5, 0.5}, misses: []float64{0.5}, want: 5.0 / 16},
		"unlike bets":               {hits: []float64{0.1, 0.25}, want: 0.025},
	} {
		var sum tally
		for _, d := range c.draws {
			sum.addDraw(d)
		}
		for _, chance := range c.hits {
			sum.addBet(chance, true)
		}
		for _, chance := range c.misses {
			sum.addBet(chance, false)
		}
		if got := sum.chance(); math.Abs(got/c.want-1) > 1e-9 {
			t.Errorf("%s: got %g, want %g", name, got, c.want)
		}
	}
}

func TestSurprisesKeepTheirOrderPastTheRangeOfFloats(t *testing.T) {
	var less, more tally
	less.addDraw(draw{10000, 900, 1000, 800})
	more.addDraw(draw{10000, 900, 1000, 900})
	if a, b := less.surprise(), more.surprise(); !(690 < a && a < b) || math.IsInf(b, 0) {
		t.Errorf("got %g and %g", a, b)
	}
}
