// Package process looks at a host and at its ranks from outside, through /proc and a brief ptrace
// stop, without changing what they do. Its functions may be called concurrently.
package process

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// tick is the unit of CPU times in /proc.
const tick = 10 * time.Millisecond

// ReadSmall reads up to a page of a kernel file in three system calls. os.ReadFile takes ten, which
// counts when every rank is sampled at every pulse.
func ReadSmall(path string) (string, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	defer unix.Close(fd)
	var page [4096]byte
	n, err := unix.Read(fd, page[:])
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return strings.TrimSpace(string(page[:n])), nil
}

// procDir is the folder of a process or thread in /proc.
type procDir string

func processDir(pid int) procDir { return procDir("/proc/" + strconv.Itoa(pid)) }

func (d procDir) thread(tid int) procDir { return d + procDir("/task/"+strconv.Itoa(tid)) }

func (d procDir) path(name string) string { return string(d) + "/" + name }

func (d procDir) read(name string) (string, error) { return ReadSmall(d.path(name)) }

// The states of a task.
const (
	running         = 'R'
	interruptible   = 'S'
	uninterruptible = 'D'
	stopped         = 'T'
	traced          = 't'
	zombie          = 'Z'
	dead            = 'X'
)

type stat struct {
	state        byte
	user, system time.Duration
	threads      int64
	faults       int64
	started      int64
	exitStatus   unix.WaitStatus
	// blocked and caught are sets of signals.
	blocked, caught uint64

	majorFaults int64
	cpu         int  // on which it last ran
	background  bool // it gives way to any other process
}

func (s stat) ended() bool { return s.state == zombie || s.state == dead }

func (d procDir) stat() (stat, error) {
	text, err := d.read("stat")
	if err != nil {
		return stat{}, err
	}
	// The command's name may hold anything. Fields are numbered as in proc(5).
	const first, last = 3, 52
	fields := strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
	if len(fields) <= last-first {
		return stat{}, fmt.Errorf("%s has too few fields", d.path("stat"))
	}
	field := func(n int) int64 { return number(fields[n-first]) }
	return stat{
		state: fields[0][0], user: time.Duration(field(14)) * tick, system: time.Duration(field(15)) * tick,
		faults: field(10) + field(12), threads: field(20), started: field(22), exitStatus: unix.WaitStatus(field(last)),
		blocked: uint64(field(32)), caught: uint64(field(34)),
		majorFaults: field(12), cpu: int(field(39)), background: field(19) == lowestNice || field(41) == unix.SCHED_IDLE,
	}, nil
}

// status returns one number of the status file, or zero.
func (d procDir) status(name string) int64 {
	text, _ := d.read("status")
	return number(valueOf(text, name))
}

// valueOf returns the value of the first line of the form "name: value".
func valueOf(text, name string) string {
	for line := range strings.Lines(text) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64) // a missing value counts as zero
	return n
}
