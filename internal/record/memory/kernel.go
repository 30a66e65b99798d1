// Package memory reads how much memory ranks hold, what limits it, and whom the kernel killed for it. It
// also reads the CPU quotas of their cgroups.
package memory

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Kernel is the root of the files in which a kernel shows itself: "/", but for tests.
type Kernel string

// read returns nothing for a file that is absent, as many are on one kernel or another.
func (k Kernel) read(path ...string) string {
	text, _ := os.ReadFile(filepath.Join(string(k), filepath.Join(path...)))
	return string(text)
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(strings.TrimSpace(text), 10, 64) // "max" and nothing count as zero
	return n
}

// sum adds up the numbers that follow some keys at the start of a line.
func sum(text string, keys ...string) (total int64) {
	for line := range strings.Lines(text) {
		for _, key := range keys {
			if rest, ok := strings.CutPrefix(line, key+" "); ok {
				total += number(strings.TrimSuffix(strings.TrimSpace(rest), "kB"))
			}
		}
	}
	return total
}

// Own returns the anonymous resident memory of a process, or zero once it has none.
func (k Kernel) Own(pid int) int64 {
	fields := strings.Fields(k.read("proc", strconv.Itoa(pid), "statm"))
	if len(fields) < 3 {
		return 0
	}
	resident, shared := number(fields[1]), number(fields[2])
	return max(resident-shared, 0) * int64(os.Getpagesize())
}

// Kills counts the victims of the out-of-memory killer on the whole host, from Linux 4.13 on.
func (k Kernel) Kills() int64 { return sum(k.read("proc/vmstat"), "oom_kill") }

// Log follows the kernel's log, which many hosts show only to root.
type Log struct{ fd int }

// OpenLog starts at the log's end. It returns nil if the log can't be read.
func (k Kernel) OpenLog() *Log {
	fd, err := unix.Open(filepath.Join(string(k), "dev/kmsg"), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	if _, err := unix.Seek(fd, 0, unix.SEEK_END); err != nil {
		_ = unix.Close(fd)
		return nil
	}
	return &Log{fd}
}

// A priority of one digit is the kernel's own: what programs write to the log has a higher one.
var victimRecord = regexp.MustCompile(`^\d,[^;]*;.*Killed process (\d+) .*anon-rss:(\d+)kB`)

// Victims returns the own memory of each process that was killed since the last call, by pid.
func (l *Log) Victims() map[int]int64 {
	if l == nil {
		return nil
	}
	victims, record := map[int]int64{}, make([]byte, 8192)
	for {
		n, err := unix.Read(l.fd, record)
		if err == unix.EPIPE { // some records were overwritten
			continue
		}
		if n <= 0 {
			return victims
		}
		if match := victimRecord.FindSubmatch(record[:n]); match != nil {
			victims[int(number(string(match[1])))] = number(string(match[2])) << 10
		}
	}
}
