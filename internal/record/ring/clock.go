package ring

import (
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/trace"
)

// Clock turns the ranks' ticks into trace.Time. Its rate is fixed once, so that a tick maps to the
// same time whenever it is read; the slight error is drift, which a host's clock samples undo.
type Clock struct {
	counter bool
	tick    uint64 // the tick at the time origin
	origin  trace.Time
	scale   float64 // nanoseconds a tick
}

// counter reads the CPU's counter, as the shim does.
func counter() uint64

func monotonic() trace.Time {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // it can't fail for this clock
	return trace.Time(now.Nano())
}

// NewClock measures the rate of the CPU's counter, in a few milliseconds, if ticks come from it.
func NewClock(useCounter bool) *Clock {
	if !useCounter {
		return &Clock{scale: 1}
	}
	start, origin := time.Now(), monotonic()
	firstTick, first := readBoth(start)
	time.Sleep(3 * time.Millisecond)
	lastTick, last := readBoth(start)
	return &Clock{counter: true, tick: firstTick, origin: origin + trace.Time(first), scale: float64(last-first) / float64(lastTick-firstTick)}
}

// readBoth reads the counter and the time at one moment, from the try that was least disturbed.
func readBoth(start time.Time) (tick uint64, elapsed time.Duration) {
	narrowest := ^uint64(0)
	for range 16 {
		before := counter()
		now := time.Since(start)
		if width := counter() - before; width < narrowest {
			narrowest, tick, elapsed = width, before+width/2, now
		}
	}
	return tick, elapsed
}

// Now returns the present time.
func (c *Clock) Now() trace.Time {
	if c.counter {
		return c.at(counter())
	}
	return monotonic()
}

func (c *Clock) at(tick uint64) trace.Time {
	return c.origin + trace.Time(float64(int64(tick-c.tick))*c.scale)
}

func (c *Clock) duration(ticks uint64) time.Duration { return time.Duration(float64(ticks) * c.scale) }

// FromMonotonic converts a recent reading of CLOCK_MONOTONIC.
func (c *Clock) FromMonotonic(at int64) trace.Time { return trace.Time(at) + c.Now() - monotonic() }
