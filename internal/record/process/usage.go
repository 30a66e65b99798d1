package process

import (
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/trace"
)

const (
	// A thread is busy if it wants a core for one part in busyParts of its process's age. Helpers that
	// wake now and then stay far below.
	busyParts = 10
	// slowestFault is what a page takes to come from a disk that seeks.
	slowestFault = 5 * time.Millisecond
	// mostThreads bounds the cost of one reading.
	mostThreads = 1024
)

// A Meter follows the threads and the paging of one rank.
type Meter struct {
	pid     int
	dir     procDir
	usage   trace.Usage
	threads map[int]threadUsage // the busy ones, ended or not
	main    mainUsage
	// short has the CPUs of the main thread, if that lacked one for much of the last interval.
	short unix.CPUSet
}

type threadUsage struct {
	ran, delay time.Duration
	binding    unix.CPUSet
}

// mainUsage has the main thread's times, and the whole process's major faults.
type mainUsage struct {
	age, user, delay time.Duration
	faults           int64
}

// NewMeter reads nothing yet.
func NewMeter(pid int) *Meter {
	return &Meter{pid: pid, dir: processDir(pid), threads: map[int]threadUsage{}}
}

// Read returns the usage so far, without At and Quota, and how many threads it looked at. That is
// none if the process has ended.
func (m *Meter) Read() (_ trace.Usage, threads int) {
	s, err := m.dir.stat()
	if err != nil || s.ended() {
		return m.usage, 0
	}
	age := max(trace.Uptime()-time.Duration(s.started)*tick, tick)
	threads = m.readThreads(age)
	_, delay := m.dir.schedule()
	now := mainUsage{age: age, user: s.user, delay: delay, faults: s.majorFaults}
	if own, err := m.dir.thread(m.pid).stat(); err == nil {
		now.user = own.user
	}
	if m.short.Zero(); now.delay-m.main.delay > (age-m.main.age)/5 {
		_ = unix.SchedGetaffinity(m.pid, &m.short) // it stays empty if the rank has just ended
	}
	var swapped int64
	if now.faults > m.main.faults {
		status, _ := m.dir.read("status")
		swapped = number(strings.TrimSuffix(valueOf(status, "VmSwap"), " kB")) << 10
	}
	m.notePaging(now, swapped)
	return m.usage, threads
}

func (m *Meter) readThreads(age time.Duration) (count int) {
	entries, _ := os.ReadDir(m.dir.path("task")) // none, if the rank has just ended
	entries = entries[:min(len(entries), mostThreads)]
	for _, entry := range entries {
		tid := int(number(entry.Name()))
		var t threadUsage
		if t.ran, t.delay = m.dir.thread(tid).schedule(); t.ran+t.delay >= age/busyParts && unix.SchedGetaffinity(tid, &t.binding) == nil {
			m.threads[tid] = t
		}
	}
	u := &m.usage
	u.Age, u.CPUTime, u.RunDelay = age, 0, 0
	var binding unix.CPUSet
	for tid, t := range m.threads {
		if t.ran+t.delay < age/busyParts {
			delete(m.threads, tid)
			continue
		}
		u.CPUTime, u.RunDelay = u.CPUTime+t.ran, u.RunDelay+t.delay
		addSet(&binding, &t.binding)
	}
	u.Threads, u.CPUs = len(m.threads), formatSet(&binding)
	return len(entries)
}

// notePaging charges to swap the time since the last reading in which the main thread neither ran the
// program nor waited for a core, as far as the faults can have taken it. The kernel's own account
// of that time is off by default.
func (m *Meter) notePaging(now mainUsage, swapped int64) {
	before := m.main
	if m.main = now; swapped == 0 {
		return
	}
	faults, u := now.faults-before.faults, &m.usage
	elsewhere := (now.age - before.age) - (now.user - before.user) - (now.delay - before.delay)
	u.Swapped, u.SwapFaults = max(u.Swapped, swapped), u.SwapFaults+faults
	u.Paging += min(max(elsewhere, 0), time.Duration(faults)*slowestFault)
}

func addSet(to, more *unix.CPUSet) {
	for word := range more {
		to[word] |= more[word]
	}
}
