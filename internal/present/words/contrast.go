package words

import (
	"math"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
)

// contrast spells two figures in the briefest way that tells them apart. Where the usual way
// doesn't, it gives them to more and more digits.
func contrast[N comparable](a, b N, usual func(N) string, precise func(n N, digits int) string) (string, string) {
	const fewest, most = 3, 17
	first, second := usual(a), usual(b)
	for digits := fewest; a != b && first == second && digits <= most; digits++ {
		first, second = precise(a, digits), precise(b, digits)
	}
	return first, second
}

// rounded keeps so many significant digits.
func rounded(value float64, digits int) float64 {
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', digits, 64), 64)
	return value
}

// ContrastSizes is Size for two that are set against each other: "8,196 bytes" and "8,192 bytes".
func ContrastSizes[N int | int64 | uint64](a, b N) (string, string) {
	return contrast(a, b, Size[N], func(n N, _ int) string { return Count(n, "byte") })
}

// ContrastRates is Rate for two that are set against each other: "108.2 MB/s" and "108.4 MB/s".
func ContrastRates(a, b float64) (string, string) {
	return contrast(max(a, 0), max(b, 0), Rate, func(rate float64, digits int) string {
		value, prefix := humanize.ComputeSI(rate)
		return strconv.FormatFloat(rounded(value, digits), 'f', -1, 64) + " " + prefix + "B/s"
	})
}

// ContrastSeconds is Seconds for two that are set against each other: "2.11s" and "2.14s".
func ContrastSeconds(a, b float64) (string, string) {
	nanoseconds := func(seconds float64) float64 { return math.Round(max(seconds, 0) * float64(time.Second)) }
	return contrast(nanoseconds(a), nanoseconds(b), func(n float64) string { return Duration(time.Duration(n)) },
		func(n float64, digits int) string { return time.Duration(rounded(n, digits)).String() })
}
