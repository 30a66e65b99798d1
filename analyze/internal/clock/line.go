package clock

import "math"

// maxDrift is far above that of any quartz clock, or of one that NTP is slewing.
const maxDrift = 0.01

// limit is a floor or a ceiling on a clock's correction at one time.
type limit struct {
	at, value float64
	floor     bool
	allowance float64 // if positive, the true correction should be no further than this from value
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

// fitLine returns a line that keeps to the limits, or comes closest. It is level if that will do.
func fitLine(limits []limit, maxSlope float64) (start, slope float64, fits bool) {
	margin := func(slope float64) float64 {
		floor, ceiling := room(limits, slope)
		return ceiling - floor
	}
	if margin(0) < 0 {
		slope = widestSlope(margin, maxSlope)
	}
	floor, ceiling := room(limits, slope)
	fits = floor <= ceiling
	for _, l := range limits {
		switch value := l.value - slope*l.at; {
		case !fits || l.allowance == 0:
		case l.floor:
			ceiling = min(ceiling, max(value+l.allowance, floor))
		default:
			floor = max(floor, min(value-l.allowance, ceiling))
		}
	}
	switch {
	case math.IsInf(floor, 0):
		return ceiling, slope, fits
	case math.IsInf(ceiling, 0):
		return floor, slope, fits
	}
	return (floor + ceiling) / 2, slope, fits
}

// widestSlope finds the peak of a concave margin. Where the limits leave the slope open, so that
// the margin grows without end, it returns the gentlest slope that fits.
func widestSlope(margin func(float64) float64, maxSlope float64) float64 {
	low, high := -maxSlope, maxSlope
	for range 64 {
		if a, b := low+(high-low)/3, high-(high-low)/3; margin(a) < margin(b) {
			low = a
		} else {
			high = b
		}
	}
	if math.Abs(low) < maxSlope/2 || margin(low) < 0 {
		return low
	}
	gentle := 0.0
	for range 48 {
		if middle := (gentle + low) / 2; margin(middle) < 0 {
			gentle = middle
		} else {
			low = middle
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
