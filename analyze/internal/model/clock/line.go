package clock

import (
	"math"
	"slices"
)

const (
	// maxDrift is far above that of any quartz clock, or of one that NTP is slewing.
	maxDrift = 0.01
	// leastLatency is about that of the quickest networks, in nanoseconds.
	leastLatency = 1000
)

// limit is a floor or a ceiling on a clock's correction at one time.
type limit struct {
	at, value float64
	floor     bool
	near      bool // the true correction should be close to it
}

// room returns the range of the lines of a slope that keep to the limits, by their value at time zero.
// The floor is above the ceiling if there are none.
func room(limits []limit, slope float64) (floor, ceiling float64) {
	floor, ceiling = math.Inf(-1), math.Inf(1)
	for _, l := range limits {
		if l.floor {
			floor = max(floor, l.value-slope*l.at)
		} else {
			ceiling = min(ceiling, l.value-slope*l.at)
		}
	}
	return floor, ceiling
}

// fitLine returns a line that keeps to the limits, or comes closest. It runs along the limits that
// are near if those are all on one side, and else midway between floors and ceilings.
func fitLine(limits []limit, maxSlope float64) (start, slope float64, fits bool) {
	margin := func(slope float64) float64 {
		floor, ceiling := room(limits, slope)
		return ceiling - floor
	}
	near := slices.DeleteFunc(slices.Clone(limits), func(l limit) bool { return !l.near })
	oneSided := len(near) > 0 && !slices.ContainsFunc(near, func(l limit) bool { return l.floor != near[0].floor })
	if oneSided {
		slope = slopeAlong(near, maxSlope)
	}
	if margin(slope) < 0 {
		slope = slopeBetween(margin, slope, maxSlope)
	}
	floor, ceiling := room(limits, slope)
	clearance := min((ceiling-floor)/2, leastLatency)
	switch {
	case math.IsInf(ceiling, 0) || oneSided && near[0].floor:
		return floor + clearance, slope, floor <= ceiling
	case math.IsInf(floor, 0) || oneSided:
		return ceiling - clearance, slope, floor <= ceiling
	}
	return (floor + ceiling) / 2, slope, floor <= ceiling
}

// slopeAlong returns the slope of the line that lies closest to limits of one side, on the whole.
func slopeAlong(limits []limit, maxSlope float64) float64 {
	if len(limits) < 4 {
		return 0
	}
	var middle float64
	for _, l := range limits {
		middle += l.at / float64(len(limits))
	}
	slope := peak(maxSlope, func(slope float64) float64 {
		floor, ceiling := room(limits, slope)
		if limits[0].floor {
			return -floor - slope*middle
		}
		return ceiling + slope*middle
	})
	if math.Abs(slope) > maxSlope/2 {
		return 0
	}
	return slope
}

// slopeBetween returns the slope with the widest margin. Where the limits leave it open, so that the
// margin grows without end, it returns the one nearest to preferred that fits.
func slopeBetween(margin func(float64) float64, preferred, maxSlope float64) float64 {
	widest := peak(maxSlope, margin)
	if math.Abs(widest) < maxSlope/2 || margin(widest) < 0 {
		return widest
	}
	for range 48 {
		if middle := (preferred + widest) / 2; margin(middle) < 0 {
			preferred = middle
		} else {
			widest = middle
		}
	}
	return widest
}

// peak returns where a concave function is highest, between -reach and reach.
func peak(reach float64, f func(float64) float64) float64 {
	low, high := -reach, reach
	for range 56 {
		if a, b := low+(high-low)/3, high-(high-low)/3; f(a) < f(b) {
			low = a
		} else {
			high = b
		}
	}
	return low
}

// fitKnots lays one line through the knots, or where none fits, fits each half by itself.
// The limits are not empty, and their times count from the first knot.
func fitKnots(knots []int64, limits []limit, maxSlope float64) {
	start, slope, fits := fitLine(limits, maxSlope)
	if fits || len(knots) <= 2 {
		for i := range knots {
			knots[i] = int64(math.Round(start + slope*float64(i)))
		}
		return
	}
	middle := len(knots) / 2
	var early, late []limit
	for _, l := range limits {
		if l.at < float64(middle) {
			early = append(early, l)
		} else {
			l.at -= float64(middle)
			late = append(late, l)
		}
	}
	switch {
	case len(late) == 0:
		fitKnots(knots[:middle+1], early, maxSlope)
		fill(knots[middle:], knots[middle])
	case len(early) == 0:
		fitKnots(knots[middle:], late, maxSlope)
		fill(knots[:middle], knots[middle])
	default:
		fitKnots(knots[:middle+1], early, maxSlope)
		fromEarly := knots[middle]
		fitKnots(knots[middle:], late, maxSlope)
		knots[middle] += (fromEarly - knots[middle]) / 2
	}
}

func fill(knots []int64, value int64) {
	for i := range knots {
		knots[i] = value
	}
}
