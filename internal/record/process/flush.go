package process

import (
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// flush follows one system call that waits for cached data to reach the disk or the file server.
// Only the host's counters show that it does, and other processes raise those too. So the call is
// credited with no more than a few times what was waiting to be written when it was first seen.
type flush struct {
	written, limit int64 // in bytes that the host has written back
}

// drained reports whether the process is in the same flush as before, and data has left the cache.
func (s *ioSample) drained(dir procDir, before *ioSample, bulk int64) bool {
	if s.writeCalls != before.writeCalls && before.flush.limit != 0 || !dir.flushing(s.files) {
		return false
	}
	written, waiting := writeback()
	s.flush = flush{written, before.flush.limit}
	if before.flush.limit == 0 {
		s.flush.limit = written + passes*waiting
		return false
	}
	return written-before.flush.written >= bulk && before.flush.written < s.flush.limit
}

func (d procDir) flushing(files map[fileID]openFile) bool {
	return d.waitsOnFile(files, unix.SYS_FSYNC, unix.SYS_FDATASYNC, unix.SYS_SYNC_FILE_RANGE, unix.SYS_SYNCFS,
		unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_PWRITE64, unix.SYS_PWRITEV) ||
		d.anyWait(func(w *wait) bool { // NFS flushes on close, when the descriptor is gone already
			return w.number == unix.SYS_MSYNC || w.number == unix.SYS_SYNC || w.number == unix.SYS_CLOSE
		})
}

// waitsOnFile reports whether a thread waits in one of some system calls, on a regular file.
func (d procDir) waitsOnFile(files map[fileID]openFile, numbers ...int) bool {
	return len(files) > 0 && d.anyWait(func(w *wait) bool {
		if !slices.Contains(numbers, w.number) {
			return false
		}
		_, _, regular := d.openFile(int(int32(w.args[0])))
		return regular
	})
}

func (d procDir) anyWait(holds func(*wait) bool) bool {
	return slices.ContainsFunc(d.numbered("task"), func(tid int) bool {
		w, _ := d.thread(tid).wait() // nil if it runs, or may not be asked
		return w != nil && holds(w)
	})
}

// writeback returns how many bytes the host has written from its page cache, and has yet to write.
func writeback() (written, waiting int64) {
	text, _ := os.ReadFile("/proc/vmstat")
	for line := range strings.Lines(string(text)) {
		name, pages, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch bytes := number(pages) * int64(os.Getpagesize()); name {
		case "nr_written":
			written = bytes
		case "nr_dirty", "nr_writeback", "nr_unstable":
			waiting += bytes
		}
	}
	return written, waiting
}
