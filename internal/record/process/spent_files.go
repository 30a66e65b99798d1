package process

import (
	"cmp"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"mpitrace/trace"
)

const (
	// A rank's first files keep their names, later ones are named by their series, and the last by their file system.
	namedFiles, namedSeries = 8, 48
	// mostSearched bounds the search for the file that has moved.
	mostSearched = 512
)

const aPipe = "a pipe"

// files knows a rank's files from /proc alone. A stat could block, or take a lock from the rank.
type files struct {
	dir       procDir
	uses      map[string]*trace.FileUse
	latest    string
	lastNames map[int]string   // by descriptor
	positions map[string]int64 // by descriptor and path
	mounts    []*procfs.MountInfo
}

func isPath(name string) bool { return strings.HasPrefix(name, "/") }

// Files returns those at which the rank was found.
func (a *Accounts) Files() (uses []trace.FileUse) {
	for _, name := range slices.Sorted(maps.Keys(a.files.uses)) {
		uses = append(uses, *a.files.uses[name])
	}
	return uses
}

// fileOf names what a waiting thread's call is on.
func (a *Accounts) fileOf(tid int, w *wait) string {
	switch on := w.kind().on; on {
	case descriptor:
		return a.files.named(int(int32(w.args[0])))
	case firstPath, secondPath:
		name, from := a.walker.target(tid).objectOf(w), "cwd"
		if on == secondPath && int32(w.args[0]) != unix.AT_FDCWD {
			from = "fd/" + strconv.Itoa(int(int32(w.args[0])))
		}
		if !isPath(name) {
			folder, _ := os.Readlink(a.files.dir.path(from)) // without it there is no path
			name = path.Join(folder, name)
		}
		// The name is kept only if it was read while the thread stood still.
		if again, _ := a.files.dir.thread(tid).wait(); again == nil || *again != *w || !isPath(name) {
			return ""
		}
		return a.files.enter(name)
	}
	return ""
}

// kindOf returns words for what is no file of data, and else "".
func kindOf(link string) string {
	switch {
	case strings.HasPrefix(link, "pipe:"):
		return aPipe
	case strings.HasPrefix(link, "socket:"):
		return "a socket"
	case hasPrefix(link, "/dev/pts/", "/dev/tty"):
		return "a terminal"
	case !isPath(link) || hasPrefix(link, "/dev/", "/proc/", "/sys/", "/memfd:") && !strings.HasPrefix(link, "/dev/shm/"):
		return "the kernel or a device"
	}
	return ""
}

// named returns the name of a descriptor for samples, or if it is closed the one that it last had.
func (f *files) named(fd int) string {
	link, err := os.Readlink(f.dir.path("fd/" + strconv.Itoa(fd)))
	if err != nil {
		return f.lastNames[fd]
	}
	name := f.enter(link)
	f.lastNames[fd] = name
	if use := f.uses[name]; use != nil {
		flags, _ := f.dir.descriptor(fd)
		use.Synchronous = use.Synchronous || flags&unix.O_DSYNC != 0
	}
	return name
}

func (f *files) enter(link string) string {
	if kind := kindOf(link); kind != "" {
		f.latest = ""
		return kind
	}
	name := strings.TrimSuffix(link, " (deleted)")
	if f.uses[name] == nil && len(f.uses) >= namedFiles {
		name = trace.FileSeries(name)
	}
	if f.uses[name] == nil {
		mount := f.mountOf(link)
		if len(f.uses) >= namedSeries {
			name = path.Join("/", mount.MountPoint, "*")
		}
		f.uses[name] = cmp.Or(f.uses[name], &trace.FileUse{Path: name, FileSystem: mount.FSType})
	}
	f.latest = name
	return name
}

// mountOf takes the last of the longest mount points above a file, which hides the others.
func (f *files) mountOf(file string) (found procfs.MountInfo) {
	if f.mounts == nil {
		all, _ := procfs.GetProcMounts(int(number(path.Base(string(f.dir))))) // without them the file system is unknown
		f.mounts = []*procfs.MountInfo{}
		for _, m := range all {
			f.mounts = append(f.mounts, &procfs.MountInfo{MountPoint: strings.ReplaceAll(m.MountPoint, `\040`, " "), FSType: m.FSType})
		}
	}
	for _, m := range f.mounts {
		if len(m.MountPoint) >= len(found.MountPoint) && strings.HasPrefix(file, strings.TrimSuffix(m.MountPoint, "/")+"/") {
			found = *m
		}
	}
	return found
}

func (f *files) count(name string, io ioCounters, sleeps int64) {
	use := f.uses[name]
	use.Reads, use.ReadBytes = use.Reads+uint64(io.readCalls), use.ReadBytes+uint64(io.readBytes)
	use.Writes, use.WrittenBytes = use.Writes+uint64(io.writeCalls), use.WrittenBytes+uint64(io.writtenBytes)
	use.Sleeps += uint64(max(sleeps, 0))
}

// moved finds the file that some reads and writes went to, and its part of them. The counters include
// sockets and pipes, so its position must have moved by most of the bytes. For pwrite, which leaves
// that alone, as many pages must have been dirtied, and only one file be open for it.
func (f *files) moved(io ioCounters) (string, ioCounters) {
	before, fds := f.positions, f.dir.numbered("fd")
	f.positions = map[string]int64{}
	var most int64
	var found int
	var wrote bool
	var unmoved []int
	for _, fd := range fds[:min(len(fds), mostSearched)] {
		link, _ := os.Readlink(f.dir.path("fd/" + strconv.Itoa(fd))) // it may have been closed
		if kindOf(link) != "" {
			continue
		}
		flags, position := f.dir.descriptor(fd)
		key, writable := strconv.Itoa(fd)+link, flags&unix.O_ACCMODE != unix.O_RDONLY
		f.positions[key] = position
		if position >= before[key] { // else it was opened anew
			position -= before[key]
		}
		if position > most {
			most, found, wrote = position, fd, flags&unix.O_ACCMODE == unix.O_WRONLY || writable && io.writtenBytes >= io.readBytes
		}
		if writable && f.positions[key] == 0 && fd > unix.Stderr && !strings.HasPrefix(link, "/dev/shm/") && !strings.HasSuffix(link, " (deleted)") {
			unmoved = append(unmoved, fd)
		}
	}
	reads, writes := ioCounters{readBytes: io.readBytes, readCalls: io.readCalls}, ioCounters{writtenBytes: io.writtenBytes, writeCalls: io.writeCalls}
	switch {
	case most > 0 && wrote && 2*most >= io.writtenBytes:
		io = writes
	case most > 0 && !wrote && 2*most >= io.readBytes:
		io = reads
	case len(unmoved) == 1 && 2*io.dirtied > io.writtenBytes && io.dirtied > 2*most:
		found, io = unmoved[0], writes
	default:
		return "", ioCounters{}
	}
	if name := f.named(found); isPath(name) {
		return name, io
	}
	return "", ioCounters{}
}

// usesFiles says that a call is on a file, even if the file can no longer be told.
func (w *wait) usesFiles() bool {
	kind := w.kind()
	return kind.on == firstPath || kind.on == secondPath ||
		slices.Contains([]string{"close", "fsync", "fdatasync", "pread", "pwrite", "lseek"}, kind.name)
}

// size is that of a read or write, or zero.
func (w *wait) size() int64 {
	switch w.number {
	case unix.SYS_READ, unix.SYS_WRITE, unix.SYS_PREAD64, unix.SYS_PWRITE64:
		return int64(min(w.args[2], 1<<31))
	}
	return 0
}
