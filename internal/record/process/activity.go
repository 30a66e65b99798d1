package process

import (
	"encoding/binary"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"mpitrace/trace"
)

// describeWait says what a thread waits for.
func (t *target) describeWait(task *trace.Task, w *wait) {
	task.Activity, task.Syscall, task.On = trace.Blocked, w.kind().name, t.objectOf(w)
	switch {
	case w.timed():
		task.Activity = trace.Sleeping
	case w.number == unix.SYS_FUTEX:
		// The futex's own flag would not tell: pthread_join does not mark its wait as private.
		var shared bool
		if task.On, shared = t.sharedArea(w.args[0]); !shared {
			task.Activity = trace.AwaitingThread
		}
	case w.number == unix.SYS_FLOCK || w.number == unix.SYS_FCNTL:
		var file unix.Stat_t
		if unix.Stat(t.descriptorPath(w.args[0]), &file) == nil {
			locks, _ := os.ReadFile("/proc/locks") // without it the holder is unknown
			task.HeldBy = lockHolder(string(locks), t.pid, file.Ino)
		}
	}
}

func (t *target) objectOf(w *wait) string {
	switch w.kind().on {
	case descriptor:
		return t.descriptorName(w.args[0])
	case pollSet:
		var fd [4]byte
		if _, err := t.Memory.ReadAt(fd[:], int64(w.args[0])); err == nil && w.args[1] == 1 {
			return t.descriptorName(uint64(binary.NativeEndian.Uint32(fd[:])))
		}
	case firstPath:
		return t.text(w.args[0])
	case secondPath:
		return t.text(w.args[1])
	case child:
		if pid := int(int32(w.args[0])); pid > 0 {
			name, _ := processDir(pid).read("comm")
			return fmt.Sprintf("child process %d (%s)", pid, name)
		}
		return "a child process"
	}
	return ""
}

func (t *target) descriptorPath(fd uint64) string {
	return t.dir.path(fmt.Sprintf("fd/%d", int32(fd)))
}

func (t *target) descriptorName(fd uint64) string {
	name, _ := os.Readlink(t.descriptorPath(fd))
	if fd == 0 {
		return fmt.Sprintf("standard input (%s)", name)
	}
	return name
}

func (t *target) text(address uint64) string {
	var path [unix.PathMax]byte
	n, _ := t.Memory.ReadAt(path[:], int64(address)) // the mapping may end sooner
	return unix.ByteSliceToString(path[:n])
}

// lockHolder finds, in the text of /proc/locks, the process that holds the lock on a file for which
// pid waits. Each lock is followed by its waiters, whose lines have an arrow:
//
//	1: FLOCK  ADVISORY  WRITE 700 08:01:1234 0 EOF
//	1: -> FLOCK  ADVISORY  WRITE 701 08:01:1234 0 EOF
func lockHolder(locks string, pid int, inode uint64) int {
	holder := 0
	for line := range strings.Lines(locks) {
		line, waits := strings.Replace(line, "->", "", 1), strings.Contains(line, "->")
		fields := strings.Fields(line)
		if len(fields) < 6 {
			continue
		}
		owner := max(int(number(fields[4])), 0) // a lock of an open file description has none
		if !waits {
			holder = owner
		} else if (owner == pid || owner == 0) && strings.HasSuffix(fields[5], fmt.Sprintf(":%d", inode)) {
			return holder
		}
	}
	return 0
}
