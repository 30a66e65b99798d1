package netdev

import (
	"cmp"
	"math/bits"
	"regexp"
	"slices"
	"time"

	"mpitrace/trace"
)

var errorName = regexp.MustCompile(
	`(?i)err|drop|discard|fail|crc|fcs|timeout|miss(ed|ing)|bad|fifo|abort|exceeded|down|out_of_|no_?buf|nak|overrun|jabber|hang(s|_|$)|reset`)

// CountsErrors guesses from its name whether a counter counts something going wrong.
func CountsErrors(name string) bool { return errorName.MatchString(name) }

const (
	// maxCounters bounds the risen counters of one device; some drivers have one for each queue.
	maxCounters = 32
	// spellPause without a rise ends a counter's spell.
	spellPause = trace.Time(5 * time.Second)
)

// Counters follows the error counters of one device, or of the host.
type Counters struct {
	// Routine, if set, tells the counters that rise in health too. Their rises are no events.
	Routine func(name string) bool

	device  string
	journal *Journal
	last    map[string]reading
	risen   map[string]*trace.Counter
}

type reading struct {
	value uint64
	at    trace.Time
}

// NewCounters returns the counters of a device, or of the host if that is "".
func NewCounters(device string, journal *Journal) *Counters {
	return &Counters{device: device, journal: journal, last: map[string]reading{}, risen: map[string]*trace.Counter{}}
}

// Observe takes in a reading, and returns the rise. The first is the baseline, and so is one after
// the counter was reset or wrapped: the two look alike.
func (c *Counters) Observe(name string, value uint64, now trace.Time) uint64 {
	last, known := c.last[name]
	c.last[name] = reading{value, now}
	if !known || value <= last.value {
		return 0
	}
	c.rise(name, value-last.value, last.at, now)
	return value - last.value
}

// Total takes in a reading of a counter that began at zero with the job.
func (c *Counters) Total(name string, value uint64, now trace.Time) {
	last := c.last[name]
	c.last[name] = reading{max(value, last.value), now}
	if value > last.value {
		c.rise(name, value-last.value, cmp.Or(last.at, now), now)
	}
}

// Add takes in a rise that was seen as it happened.
func (c *Counters) Add(name string, step uint64, now trace.Time) { c.rise(name, step, now, now) }

func (c *Counters) rise(name string, step uint64, from, now trace.Time) {
	counter := c.risen[name]
	if counter == nil {
		counter = &trace.Counter{Name: name, First: from, Began: from}
		c.risen[name] = counter
	} else if from-counter.Rose >= spellPause {
		counter.Spell, counter.Began = 0, from
	}
	counter.Rise += step
	counter.Spell += step
	counter.Rises++
	counter.Rising += time.Duration(now - from)
	counter.Rose, counter.Step = now, step
	if IsNews(counter.Rises) && (c.Routine == nil || !c.Routine(name)) {
		c.journal.Changed = true
		c.journal.Add(trace.NetworkEvent{
			At: now, Kind: trace.NetCounter, Device: c.device, Rank: trace.NoPeer, Count: step, Detail: name,
		})
	}
}

// IsNews reports whether the nth time that something happens is worth telling: ever more rarely.
func IsNews(n uint32) bool { return n <= 8 || bits.OnesCount32(n) == 1 }

// List returns the counters that rose, the latest first.
func (c *Counters) List() []trace.Counter {
	var list []trace.Counter
	for _, counter := range c.risen {
		list = append(list, *counter)
	}
	slices.SortFunc(list, func(a, b trace.Counter) int { return cmp.Or(cmp.Compare(b.Rose, a.Rose), cmp.Compare(a.Name, b.Name)) })
	return list[:min(len(list), maxCounters)]
}
