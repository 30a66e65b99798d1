package spool

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Limits bound a spool. Zero is no limit.
type Limits struct {
	Size int64 // bytes on disk, of all users' jobs
	Age  time.Duration
}

// DefaultLimits hold where the site names none.
var DefaultLimits = Limits{Size: 100 << 30, Age: 90 * day}

var ageUnits = map[string]time.Duration{
	"h": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"d": day, "day": day, "days": day,
	"w": 7 * day, "week": 7 * day, "weeks": 7 * day,
	"y": 365 * day, "year": 365 * day, "years": 365 * day,
}

// ParseAge reads an age such as 90d, "2 weeks" or 36h. It takes no "m", since whoever meant
// months and got minutes would lose every trace.
func ParseAge(text string) (time.Duration, error) {
	lower := strings.ToLower(strings.TrimSpace(text))
	number := strings.TrimRight(lower, "abcdefghijklmnopqrstuvwxyz")
	unit, known := ageUnits[lower[len(number):]]
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if lower != "0" && (err != nil || !known || math.IsNaN(n) || n < 0 || n*float64(unit) >= math.MaxInt64) {
		return 0, fmt.Errorf("%q is not an age such as 36h, 90d, 2w or 1y, or 0 for no limit", text)
	}
	return time.Duration(n * float64(unit)), nil
}
