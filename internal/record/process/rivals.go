package process

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/trace"
)

const (
	// A search of all processes is followed by a pause of searchShare times its CPU time.
	searchShare = 200
	// A rival has a core for one part in rivalParts of the time between two searches.
	rivalParts = 10
	lowestNice = 19
)

// Rivals finds who has the cores that ranks lack. Of other users' processes it keeps one sum.
type Rivals struct {
	last      time.Time
	pause     time.Duration
	times     map[int]time.Duration // of each process, at the last search
	own       map[trace.Rival]time.Duration
	strangers time.Duration
}

// Search looks at all processes, but only while some of the ranks lack a core.
func (r *Rivals) Search(ranks []*Meter) {
	var short unix.CPUSet
	ours := map[int]bool{os.Getpid(): true}
	for _, m := range ranks {
		addSet(&short, &m.short)
		ours[m.pid] = true
	}
	if short.Count() == 0 || time.Since(r.last) < r.pause {
		return
	}
	began, times := cpuTimeOfSelf(), map[int]time.Duration{}
	entries, _ := os.ReadDir("/proc") // without it no rival is known
	for _, entry := range entries {
		pid := int(number(entry.Name()))
		if pid == 0 || ours[pid] {
			continue
		}
		s, err := processDir(pid).stat()
		if err != nil {
			continue
		}
		times[pid] = s.user + s.system
		before, seen := r.times[pid]
		if used := times[pid] - before; seen && used > time.Since(r.last)/rivalParts && short.IsSet(s.cpu) && !s.background {
			r.note(pid, used)
		}
	}
	r.times, r.last, r.pause = times, time.Now(), searchShare*(cpuTimeOfSelf()-began)
}

func (r *Rivals) note(pid int, used time.Duration) {
	var folder unix.Stat_t
	if unix.Stat(string(processDir(pid)), &folder) != nil {
		return
	}
	if int(folder.Uid) != os.Geteuid() {
		r.strangers += used
	} else if program := programOf(pid); program != "" {
		if r.own == nil {
			r.own = map[trace.Rival]time.Duration{}
		}
		r.own[trace.Rival{PID: pid, Program: program}] += used
	}
}

// AddTo leaves out those that had little beside the busiest.
func (r *Rivals) AddTo(load *trace.Load) {
	busiest := slices.SortedFunc(maps.Keys(r.own), func(a, b trace.Rival) int { return cmp.Or(cmp.Compare(r.own[b], r.own[a]), a.PID-b.PID) })
	most := r.strangers
	for i, rival := range busiest {
		if most = max(most, r.own[rival]); i >= trace.MostRivals {
			delete(r.own, rival)
		} else if r.own[rival] > most/4 {
			load.Rivals = append(load.Rivals, rival)
		}
	}
	load.Strangers = r.strangers > most/4
}

func cpuTimeOfSelf() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now) // every kernel has this clock
	return time.Duration(now.Nano())
}
