package sockets

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mpitrace/trace"
)

// errorName matches the counters of drivers and of sysfs that count something going wrong.
var errorName = regexp.MustCompile(
	`(?i)err|drop|discard|fail|crc|fcs|timeout|miss(ed|ing)|bad|fifo|abort|exceeded|down|out_of_|no_?buf|nak|overrun|jabber|hang(s|_|$)|reset`)

// maxCounters bounds the risen counters of one device; some drivers have one for each queue.
const maxCounters = 32

// counters follows the error counters of one device, or of the host.
type counters struct {
	device  string
	journal *journal
	last    map[string]uint64
	risen   map[string]*trace.Counter
}

func newCounters(device string, journal *journal) *counters {
	return &counters{device: device, journal: journal, last: map[string]uint64{}, risen: map[string]*trace.Counter{}}
}

// observe takes in a reading. The first is the baseline, and so is one after the counter was reset.
func (c *counters) observe(name string, value uint64, now trace.Time) {
	last, known := c.last[name]
	c.last[name] = value
	if known && value > last {
		c.rise(name, value-last, now)
	}
}

// total takes in a reading of a counter that began at zero with the job.
func (c *counters) total(name string, value uint64, now trace.Time) {
	if last := c.last[name]; value > last {
		c.last[name] = value
		c.rise(name, value-last, now)
	}
}

func (c *counters) rise(name string, step uint64, now trace.Time) {
	counter := c.risen[name]
	if counter == nil {
		counter = &trace.Counter{Name: name}
		c.risen[name] = counter
	}
	counter.Rise += step
	counter.Rises++
	counter.Rose, counter.Step = now, step
	// One that rises all the time is logged ever more rarely.
	if n := counter.Rises; n <= 8 || n&(n-1) == 0 {
		c.journal.changed = true
		c.journal.add(trace.NetworkEvent{
			At: now, Kind: trace.NetCounter, Device: c.device, Rank: trace.NoPeer, Count: step, Detail: name,
		})
	}
}

// observeFolder takes in the error counters that a folder of sysfs holds, and returns their number.
func (c *counters) observeFolder(dir string, now trace.Time) (read int) {
	entries, _ := os.ReadDir(dir) // drivers differ in which folders they have
	for _, entry := range entries {
		if !errorName.MatchString(entry.Name()) {
			continue
		}
		if value, ok := readNumber(dir, entry.Name()); ok {
			c.observe(entry.Name(), value, now)
			read++
		}
	}
	return read
}

// list returns the counters that rose, the latest first.
func (c *counters) list() []trace.Counter {
	var list []trace.Counter
	for _, counter := range c.risen {
		list = append(list, *counter)
	}
	slices.SortFunc(list, func(a, b trace.Counter) int { return cmp.Or(cmp.Compare(b.Rose, a.Rose), cmp.Compare(a.Name, b.Name)) })
	return list[:min(len(list), maxCounters)]
}

// readText returns the value in a file of sysfs, or "" if the driver has none.
func readText(path ...string) string {
	text, _ := os.ReadFile(filepath.Join(path...))
	return strings.TrimSpace(string(text))
}

// readNumber fails on values such as "N/A (no PMA)".
func readNumber(path ...string) (uint64, bool) {
	value, err := strconv.ParseUint(readText(path...), 10, 64)
	return value, err == nil
}
