// Package modes tests whether a sample has two modes, and whether a label tells them apart.
//
// The test assumes nothing about the shape of the noise. A density with one mode never rises on the
// way out from that mode. So for any stretch taken as a valley, on one of its sides at least, the
// values next to it lie no denser than those in it. That they crowd there by chance has a binomial
// probability. A valley counts only if both sides are improbable, after a correction for all the
// valleys and neighbourhoods that were tried. Skew, heavy tails and outliers make just one side dense.
package modes

import (
	"iter"
	"math"
	"slices"

	"mpitrace/analyze/internal/threshold"
)

// Split is the likeliest valley of a sample.
type Split struct {
	At float64 // the values below it are one mode, and the rest the other
	// P is about the greatest chance that a density with one mode shows so deep a valley anywhere. Here is that
	// chance for this valley alone, as if it had been named beforehand.
	P, Here float64
}

// Find returns a Split whose P and Here are 1 if the sample is too small.
func Find(sample []float64) Split {
	x := slices.Sorted(slices.Values(sample))
	n := len(x)
	side := max(threshold.ModeRuns, (n+19)/20)
	best := Split{Here: 1}
	for steps := range sizes(1, max(1, n/5)) {
		for low, high := side-1, side-1+steps; high <= n-side; low, high = low+1, high+1 {
			width := x[high] - x[low]
			if width == 0 {
				continue
			}
			p := max(
				crowding(low, steps, width, func(k int) float64 { return x[low] - x[low-k] }),
				crowding(n-1-high, steps, width, func(k int) float64 { return x[high+k] - x[high] }),
			)
			if p < best.Here {
				best = Split{At: widestGap(x[low : high+1]), Here: p}
			}
		}
	}
	best.P = min(1, best.Here*chances(n))
	return best
}

// chances is how many independent valleys a sample amounts to. The valleys overlap, so that is far
// fewer than were tried. The formula covers what simulation gives for the worst case, a spike beside
// a flat shelf, and a test repeats that simulation.
func chances(n int) float64 { return max(1, math.Pow(float64(n), 1.4)/8) }

// sizes yields from, to, and numbers between that grow by about a half.
func sizes(from, to int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for n := from; n < to; n += max(1, n/2) {
			if !yield(n) {
				return
			}
		}
		yield(to)
	}
}

// crowding bounds the chance that the k values beyond a valley's edge lie within reach(k) of it, for
// any k up to most, if they are no denser than the valley, which spans so many steps.
func crowding(most, steps int, width float64, reach func(k int) float64) float64 {
	best, tried := 1.0, 0.0
	for k := range sizes(threshold.ModeRuns-1, most) {
		tried++
		best = min(best, atLeast(k, k+steps-1, reach(k)/(reach(k)+width)))
	}
	return best * tried
}

// atLeast is the chance of k or more successes in n trials.
func atLeast(k, n int, p float64) float64 {
	if p == 0 {
		return 0
	}
	logFactorial := func(n int) float64 {
		value, _ := math.Lgamma(float64(n + 1))
		return value
	}
	if float64(k) <= p*float64(n) {
		return 1 // no more than expected, so the exact figure is of no use
	}
	term := math.Exp(logFactorial(n) - logFactorial(k) - logFactorial(n-k) + float64(k)*math.Log(p) + float64(n-k)*math.Log1p(-p))
	sum := 0.0
	for i := k; i <= n; i++ {
		sum += term
		term *= float64(n-i) / float64(i+1) * p / (1 - p)
	}
	return sum
}

func widestGap(x []float64) (middle float64) {
	widest := 0.0
	for i := 1; i < len(x); i++ {
		if gap := x[i] - x[i-1]; gap > widest {
			widest, middle = gap, x[i-1]+gap/2
		}
	}
	return middle
}
