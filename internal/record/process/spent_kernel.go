package process

import (
	"path/filepath"
	"slices"
	"time"

	"mpitrace/internal/record/stacks/unwind"
	"mpitrace/trace"
)

const (
	// A clue tells of the time around it for clueHolds, or until that is charged. Later it only gives a file its stack.
	clueHolds = 250 * time.Millisecond
	mostClues = 16
	// The most kernel time that is charged to a file: for each call where calls were seen, for each
	// where only the file was seen to move, and for each byte. The rest may be page faults or messages.
	perSeenCall, perCall, perByte = 200 * time.Microsecond, 20 * time.Microsecond, 4 * time.Nanosecond
)

// clue is a system call in which a thread was seen. Perf takes no sample inside the kernel, but its
// interrupt often comes as a call returns.
type clue struct {
	Spent
	at   trace.Time
	size int64 // of a read or write, or zero
}

func (t *Account) addClue(c clue) {
	if len(t.clues) == mostClues {
		// The last one of a file stays, whatever a rank that spins through the kernel adds.
		oldest := 0
		if isPath(t.clues[0].File) && !slices.ContainsFunc(t.clues[1:], func(c clue) bool { return isPath(c.File) }) {
			oldest = 1
		}
		t.clues = slices.Delete(t.clues, oldest, oldest+1)
	}
	t.clues = append(t.clues, c)
}

// NoteSample takes a sample of perf's, and names the system call that had just returned, if one had.
func (a *Accounts) NoteSample(tid int, t *Account, at trace.Time, pc uint64, registers unwind.Registers, stack Sampled) (syscall, file string) {
	if len(stack.Sites) == 0 || !hasPrefix(filepath.Base(stack.Sites[0].Module), "libc.so", "libc-", "libpthread") {
		return "", ""
	}
	var code [codeBeforeReturn]byte
	if _, err := a.walker.target(tid).Memory.ReadAt(code[:], int64(pc)-codeBeforeReturn); err != nil {
		return "", ""
	}
	w := returnedCall(code, &registers)
	if w == nil {
		return "", ""
	}
	c := clue{Spent: Spent{Stack: stack}, at: at, size: w.size()}
	if _, known := syscalls[w.number]; known {
		c.Syscall = w.kind().name
	}
	// A path's memory may hold anything by now, and the descriptor may be closed.
	if w.kind().on == descriptor {
		c.File = a.files.named(int(int32(w.args[0])))
	}
	if c.File == "" && w.usesFiles() {
		c.File = a.files.latest
	}
	t.addClue(c)
	return c.Syscall, c.File
}

// chargeKernel divides a thread's time in the kernel, and gives its reads and writes to their file.
func (a *Accounts) chargeKernel(dir procDir, t *Account, system time.Duration) (spent []Spent) {
	counters, slept := dir.ioCounters(), dir.sleeps()
	io, sleeps := counters.since(t.io), slept-t.sleeps
	since := min(t.charged, t.at-trace.Time(clueHolds))
	t.io, t.sleeps, t.charged = counters, slept, t.at
	fresh := slices.DeleteFunc(slices.Clone(t.clues), func(c clue) bool { return c.at <= since })
	onFiles := slices.DeleteFunc(slices.Clone(fresh), func(c clue) bool { return !isPath(c.File) })
	var forFiles time.Duration
	switch {
	case len(onFiles) > 0:
		io = io.noFinerThan(slices.MinFunc(onFiles, func(x, y clue) int { return int(x.size - y.size) }).size)
		forFiles = min(system*time.Duration(len(onFiles))/time.Duration(len(fresh)), io.cost(perSeenCall))
	case io.cost(perCall) >= tick/2:
		var moved clue
		if moved.File, io = a.files.moved(io); moved.File == "" {
			break
		}
		if moved.Syscall = "write"; io.readBytes > io.writtenBytes {
			moved.Syscall = "read"
		}
		onFiles, forFiles = slices.DeleteFunc(slices.Clone(t.clues), func(c clue) bool { return c.File != moved.File }), min(system, io.cost(perCall))
		if len(onFiles) == 0 {
			onFiles = []clue{moved}
		}
	}
	if len(onFiles) > 0 {
		a.files.count(onFiles[len(onFiles)-1].File, io, sleeps)
	}
	others := slices.DeleteFunc(fresh, func(c clue) bool { return isPath(c.File) })
	if len(others) == 0 {
		others = []clue{{}}
	}
	return slices.Concat(shareOut(forFiles, onFiles), shareOut(system-forFiles, others))
}

// shareOut gives the time to the latest few clues.
func shareOut(whole time.Duration, clues []clue) (spent []Spent) {
	clues = clues[max(len(clues)-3, 0):]
	for _, c := range clues {
		if c.State, c.Time = trace.InKernel, whole/time.Duration(len(clues)); c.Time > 0 {
			spent = append(spent, c.Spent)
		}
	}
	return spent
}

func (c ioCounters) since(before ioCounters) ioCounters {
	return ioCounters{
		readBytes: max(c.readBytes-before.readBytes, 0), readCalls: max(c.readCalls-before.readCalls, 0),
		writtenBytes: max(c.writtenBytes-before.writtenBytes, 0), writeCalls: max(c.writeCalls-before.writeCalls, 0),
		dirtied: max(c.dirtied-before.dirtied, 0),
	}
}

func (c ioCounters) cost(each time.Duration) time.Duration {
	return time.Duration(c.readCalls+c.writeCalls)*each + time.Duration(c.readBytes+c.writtenBytes)*perByte
}

// noFinerThan leaves out calls that must have been others, such as those on sockets, given the size of those seen.
func (c ioCounters) noFinerThan(size int64) ioCounters {
	if size > 0 {
		c.readCalls, c.writeCalls = min(c.readCalls, 1+2*c.readBytes/size), min(c.writeCalls, 1+2*c.writtenBytes/size)
	}
	return c
}
