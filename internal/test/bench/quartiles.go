package main

import (
	"math"
	"slices"
)

func quartiles(values []float64) [3]float64 {
	sorted, n := slices.Sorted(slices.Values(values)), len(values)
	return [3]float64{sorted[n/4], sorted[n/2], sorted[3*n/4]}
}

// changes returns the quartiles of the percentage by which a power of the time with a tool differs
// from that without it, just before and just after.
func changes(seconds [2][]float64, power float64) [3]float64 {
	var percents []float64
	for i, with := range seconds[1] {
		without := (seconds[0][i] + seconds[0][i+1]) / 2
		percents = append(percents, 100*(math.Pow(with/without, power)-1))
	}
	return quartiles(percents)
}
