package modes

import (
	"math/rand/v2"
	"slices"

	"mpitrace/analyze/internal/threshold"
)

const shuffles = 20000

// Separation says how well labels, which are small numbers from zero, tell which values are in the
// upper mode. Each label stands for the mode of which it holds the greater share.
type Separation struct {
	Upper []bool // by label
	Wrong int    // values that their label puts in the other mode
	// P is the chance that labels dealt at random do as well. It is 1 for labels that do poorly.
	P float64
}

// Separate is a permutation test. It is seeded, so that the same input gives the same answer.
func Separate(labels []int, upper []bool) Separation {
	kinds := slices.Max(labels) + 1
	s, agreement := assign(labels, kinds, upper)
	if s.P = 1; agreement < threshold.Agreement {
		return s
	}
	random, dealt, asGood := rand.New(rand.NewPCG(1, 1)), slices.Clone(labels), 1
	for range shuffles {
		random.Shuffle(len(dealt), func(i, j int) { dealt[i], dealt[j] = dealt[j], dealt[i] })
		if _, other := assign(dealt, kinds, upper); other >= agreement {
			asGood++
		}
	}
	s.P = float64(asGood) / (shuffles + 1)
	return s
}

// assign also returns the share of values on the right side, in the mode where that is less.
func assign(labels []int, kinds int, upper []bool) (Separation, float64) {
	counts := make([][2]int, kinds)
	var size, right [2]int
	for i, label := range labels {
		counts[label][index(upper[i])]++
		size[index(upper[i])]++
	}
	s := Separation{Upper: make([]bool, kinds)}
	for label, count := range counts {
		s.Upper[label] = count[1]*size[0] > count[0]*size[1]
		mode := index(s.Upper[label])
		right[mode] += count[mode]
	}
	s.Wrong = len(labels) - right[0] - right[1]
	return s, min(float64(right[0])/float64(size[0]), float64(right[1])/float64(size[1]))
}

func index(upper bool) int {
	if upper {
		return 1
	}
	return 0
}
