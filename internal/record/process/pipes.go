package process

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	mostPolled = 64
	// mostDescriptors bounds the search of the host for the other end of a pipe.
	mostDescriptors = 20_000
)

// A pipeEnd is the reading or the writing end of a pipe.
type pipeEnd struct {
	name   string // "pipe:[1234]", or the path of a named one
	writes bool
}

// awaitedPipes returns the ends for which a thread waits. A poll that has anything else may wait for that.
func awaitedPipes(dir procDir, w *wait) (ends []pipeEnd) {
	var descriptors []int
	switch w.kind().on {
	case descriptor:
		descriptors = []int{int(int32(w.args[0]))}
	case pollSet:
		descriptors = polled(dir, w)
	}
	for _, fd := range descriptors {
		path := dir.path(fmt.Sprint("fd/", fd))
		name, _ := os.Readlink(path)
		if !strings.HasPrefix(name, "pipe:") && !isNamedPipe(path) {
			return nil
		}
		writes := strings.HasPrefix(w.kind().name, "write") || !opensFor(path, false)
		ends = append(ends, pipeEnd{name, writes})
	}
	return ends
}

// isNamedPipe trusts the kernel's cache, since the thread may hang in that very file system.
func isNamedPipe(path string) bool {
	var file unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE, &file) == nil && file.Mode&unix.S_IFMT == unix.S_IFIFO
}

func polled(dir procDir, w *wait) (descriptors []int) {
	memory, err := os.Open(dir.path("mem"))
	if err != nil {
		return nil
	}
	defer memory.Close()
	set := make([]unix.PollFd, min(w.args[1], mostPolled))
	data := make([]byte, binary.Size(set))
	if _, err := memory.ReadAt(data, int64(w.args[0])); err != nil {
		return nil
	}
	_, _ = binary.Decode(data, binary.NativeEndian, set) // the sizes fit
	for _, entry := range set {
		if entry.Fd >= 0 {
			descriptors = append(descriptors, int(entry.Fd))
		}
	}
	return descriptors
}

// opensFor reads a descriptor's mode from the permissions of its link in /proc.
func opensFor(link string, writing bool) bool {
	info, err := os.Lstat(link)
	return err == nil && (writing && info.Mode()&unix.S_IWUSR != 0 || !writing && info.Mode()&unix.S_IRUSR != 0)
}

// otherEnds returns the processes that hold the other ends of a waiter's pipes. That is the waiter
// itself only if a search of the whole host finds no other.
func (k *kin) otherEnds(waiter int, ends []pipeEnd) []int {
	if len(ends) == 0 {
		return nil
	}
	budget := mostDescriptors
	holds := func(pid int) bool {
		if budget <= 0 {
			return false
		}
		descriptors := processDir(pid).numbered("fd")
		budget -= len(descriptors) + 1
		return slices.ContainsFunc(descriptors, func(fd int) bool {
			path := processDir(pid).path(fmt.Sprint("fd/", fd))
			name, _ := os.Readlink(path)
			return slices.ContainsFunc(ends, func(end pipeEnd) bool { return end.name == name && opensFor(path, !end.writes) })
		})
	}
	among := func(pids []int) []int {
		return slices.DeleteFunc(slices.Clone(pids), func(pid int) bool { return pid == waiter || !holds(pid) })
	}
	holders := among(k.members)
	if len(holders) == 0 {
		holders = among(procDir("/proc").numbered(""))
	}
	if len(holders) == 0 && holds(waiter) {
		return []int{waiter}
	}
	return holders[:min(len(holders), mostChildren)]
}
