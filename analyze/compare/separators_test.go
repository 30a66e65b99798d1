package compare

import (
	"math"
	"testing"
)

func TestTheRunsThemselvesTellWhatLoadIs(t *testing.T) {
	for name, c := range map[string]struct {
		shares []float64
		want   float64 // zero for no division
	}{
		"a calm machine":       {[]float64{0, 0.01, 0.02, 0.14, 0.15, 0.16}, 0.08},
		"a busy machine":       {[]float64{0.3, 0.6, 0.31, 0.62, 0.32, 0.61}, 0.46},
		"the same load in all": {[]float64{0.18, 0.19, 0.19, 0.21, 0.21, 0.22}, 0},
		"two disturbed runs":   {[]float64{0, 0, 0, 0, 0.5, 0.5}, 0},
	} {
		var p population
		for _, share := range c.shares {
			p.runs = append(p.runs, &Run{circumstances: circumstances{delayShare: share}})
		}
		if got, divided := p.loadBoundary(); divided != (c.want > 0) || math.Abs(got-c.want) > 1e-9 {
			t.Errorf("%s: got %v, %v; want %v", name, got, divided, c.want)
		}
	}
}

func TestLoadSeparatesRunsOnlyWhereItGoesWithTheSlowOnes(t *testing.T) {
	for _, loadedAreSlow := range []bool{true, false} {
		var p population
		var slow []bool
		for i := range 16 {
			p.runs = append(p.runs, &Run{circumstances: circumstances{delayShare: 0.4 * float64(i%2)}})
			slow = append(slow, i%2 == 1 == loadedAreSlow)
		}
		if got := p.separators(slow); len(got) > 0 != loadedAreSlow {
			t.Errorf("the loaded runs are slow: %v; got %+v", loadedAreSlow, got)
		}
	}
}
