package process

import (
	"fmt"
	"os"
	"slices"
	"time"
)

// Spinning returns the threads that run for a while without a wait, and without reading or writing
// in bulk, as MPI libraries do when they poll. A stop cuts short no system call of theirs.
func Spinning(pid int) (tids []int) {
	threads := slices.DeleteFunc(listThreads(pid, nil, nil), func(t *thread) bool { return t.before.state != running })
	before := make([]transfers, len(threads))
	for i, t := range threads {
		before[i] = t.dir.transfers()
	}
	for i := 0; i < mostObservations && len(threads) > 0 && (i == 0 || slices.ContainsFunc(threads, (*thread).unseen)); i++ {
		time.Sleep(observation)
	}
	for i, t := range threads {
		now := t.dir.transfers()
		// The kernel looks for signals between pages.
		small := now.bytes-before[i].bytes <= (now.calls-before[i].calls)*int64(os.Getpagesize())
		if small && t.countWaits() == t.waits {
			tids = append(tids, t.tid)
		}
	}
	return tids
}

// transfers counts a thread's reads and writes.
type transfers struct{ bytes, calls int64 }

func (d procDir) transfers() transfers {
	var read, written transfers
	text, _ := d.read("io") // some kernels keep no such counts
	_, _ = fmt.Sscanf(text, "rchar: %d\nwchar: %d\nsyscr: %d\nsyscw: %d", &read.bytes, &written.bytes, &read.calls, &written.calls)
	return transfers{read.bytes + written.bytes, read.calls + written.calls}
}
