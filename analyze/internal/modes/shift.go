package modes

import "math"

// Shifted returns the chance that two samples from one distribution overlap as little as these do, in
// either direction. It is the rank-sum test, in its normal form, which errs on the safe side in the tails.
func Shifted(a, b []float64) float64 {
	lead := 0.0 // of the pairs in which b is greater over those in which a is
	for _, x := range a {
		for _, y := range b {
			if y != x {
				lead += math.Copysign(1, y-x)
			}
		}
	}
	m, n := float64(len(a)), float64(len(b))
	return math.Erfc(max(math.Abs(lead)-1, 0) / math.Sqrt(2*m*n*(m+n+1)/3))
}
