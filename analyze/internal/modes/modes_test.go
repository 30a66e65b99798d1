package modes

import (
	"math"
	"math/rand/v2"
	"testing"
)

func draw(n int, value func(i int) float64) []float64 {
	sample := make([]float64, n)
	for i := range sample {
		sample[i] = value(i)
	}
	return sample
}

func TestBulkOneModeIsRarelyTakenForTwo(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for name, value := range map[string]func(i int) float64{
		"normal":       func(int) float64 { return r.NormFloat64() },
		"flat":         func(int) float64 { return r.Float64() },
		"skewed":       func(int) float64 { return math.Exp(1.5 * r.NormFloat64()) },
		"heavy-tailed": func(int) float64 { return r.NormFloat64() / r.NormFloat64() },
		"spike with a shelf": func(int) float64 { // the worst case for the test
			return r.Float64() * []float64{0.001, 1}[r.IntN(2)]
		},
		"two outliers": func(i int) float64 { return r.NormFloat64() + 1000*float64(max(0, min(1, 2-i))) },
	} {
		const trials, level = 300, 0.05
		for _, n := range []int{6, 12, 30, 100} {
			alarms := 0
			for range trials {
				if Find(draw(n, value)).P < level {
					alarms++
				}
			}
			if alarms > trials*level+7 { // with room for the simulation's own noise
				t.Errorf("%s, %d values: %d false alarms in %d", name, n, alarms, trials)
			}
		}
	}
}

func TestTwoModesAreFound(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for _, c := range []struct {
		n, upper int
		noise    float64 // as a share of the distance
	}{{10, 5, 0.03}, {20, 6, 0.03}, {20, 10, 0.08}, {100, 50, 0.15}, {100, 10, 0.05}} {
		found := 0
		for range 100 {
			sample := draw(c.n, func(i int) float64 { return c.noise*r.NormFloat64() + float64(max(0, min(1, c.upper-i))) })
			if c.n >= 20 {
				sample[0], sample[c.n-1] = 30, 0.5 // an outlier, and a stray in the valley
			}
			if split := Find(sample); split.P < 0.05 && split.At > 0 && split.At < 1 {
				found++
			}
		}
		if found < 90 {
			t.Errorf("%+v: found in %d of 100", c, found)
		}
	}
}

func TestDegenerateSamples(t *testing.T) {
	for _, sample := range [][]float64{nil, {1}, {1, 1, 9, 9}, {2, 2, 2, 2, 2, 2, 2, 2}} {
		if split := Find(sample); split.P != 1 {
			t.Errorf("%v: %+v", sample, split)
		}
	}
}

func TestSeparate(t *testing.T) {
	upper := []bool{true, true, true, true, true, true, false, false, false, false, false, false}
	for name, c := range map[string]struct {
		labels []int
		want   bool
	}{
		"exact":           {[]int{0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1}, true},
		"one exception":   {[]int{0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1}, true},
		"three labels":    {[]int{0, 0, 0, 2, 2, 2, 1, 1, 1, 1, 1, 1}, true},
		"unrelated":       {[]int{0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1}, false},
		"all alike":       {make([]int, 12), false},
		"a label per run": {[]int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, false},
	} {
		if s := Separate(c.labels, upper); (s.P < 0.05) != c.want {
			t.Errorf("%s: %+v", name, s)
		}
	}
}
