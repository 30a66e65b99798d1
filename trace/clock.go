package trace

import (
	"math"
	"slices"
	"time"
)

// WallClock maps a host's Time to its wall clock, along a line that never steps.
type WallClock struct {
	At    Time
	Wall  int64   // nanoseconds since 1970 at At
	Drift float64 // what the wall clock gains in a unit of Time
	// Stepped says that the wall clock was set during the job. The line follows the setting that
	// most samples saw.
	Stepped bool
}

// Nanos returns the nanoseconds since 1970 at a Time.
func (c WallClock) Nanos(t Time) int64 {
	return c.Wall + int64(t-c.At) + int64(c.Drift*float64(t-c.At))
}

// Time returns the wall-clock time at a Time.
func (c WallClock) Time(t Time) time.Time { return time.Unix(0, c.Nanos(t)) }

const (
	maxDrift = 1e-3 // twice what NTP may slew
	// A difference under minStep may come from reading the two clocks at different moments.
	minStep = float64(2 * time.Millisecond)
	// minBaseline is the least distance between two samples that says anything about drift.
	minBaseline = Time(100 * time.Millisecond)
)

// WallClock fits a line to the host's Clock. Medians make it blind to steps and to late samples.
// It takes time in proportion to the samples, so keep the result.
func (h *Host) WallClock() WallClock {
	if len(h.Clock) == 0 {
		return WallClock{}
	}
	first := h.Clock[0]
	clock := WallClock{At: first.At, Wall: first.Wall}
	var drifts []float64
	from := first
	for _, to := range h.Clock {
		elapsed := to.At - from.At
		if elapsed < minBaseline {
			continue
		}
		if drift := float64(to.Wall-from.Wall-int64(elapsed)) / float64(elapsed); math.Abs(drift) <= maxDrift {
			drifts = append(drifts, drift)
		}
		from = to
	}
	if len(drifts) > 0 {
		slices.Sort(drifts)
		clock.Drift = drifts[len(drifts)/2]
	}
	offsets := make([]int64, len(h.Clock))
	for i, s := range h.Clock {
		offsets[i] = s.Wall - clock.Nanos(s.At)
		if i > 0 && math.Abs(float64(offsets[i]-offsets[i-1])) > minStep+maxDrift*float64(s.At-h.Clock[i-1].At) {
			clock.Stepped = true
		}
	}
	slices.Sort(offsets)
	clock.Wall += offsets[len(offsets)/2]
	return clock
}
