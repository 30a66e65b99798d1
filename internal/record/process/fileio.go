package process

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// bulkRate is the fewest bytes a second that make a transfer one in bulk.
	bulkRate = 16 << 10
	// leastBlock is the smallest mean size of the calls of a transfer whose file can only be inferred.
	leastBlock = 1 << 10
	// passes is how often the same bytes may be read before that is polling.
	passes = 4
	// leastUnpolled is the size from which a file is too large to be read again and again for news.
	leastUnpolled = 16 << 20
	// longestStep is how many looks apart the steps of one walk through mapped files may be.
	longestStep = 10
	// maxRemembered bounds the files and the mappings that are known of a rank.
	maxRemembered = 4096
)

// FileIO tells whether a rank, or a descendant of it, reads or writes files' data in bulk. The
// counters of a process alone can't: those of bytes include pipes, sockets and logs, and those of
// blocks stay still on a network file system. So they are set beside what becomes of its open files.
// A FileIO is for one goroutine at a time.
type FileIO struct {
	pid       int
	lastLook  time.Time
	processes map[int]*ioSample
	read      map[fileID]int64 // bytes that have counted as progress
	mapped    map[string]bool  // the parts of files that have been seen mapped
}

// ioSample is one process at one look.
type ioSample struct {
	started int64
	looks   int // before this one
	ioCounters
	faults   int64
	resident int64 // bytes of mapped files and shared memory, at their highest
	grew     int   // the last look at which they had grown
	files    map[fileID]openFile
	flush    flush
}

// ioCounters is /proc/PID/io.
type ioCounters struct {
	readBytes, readCalls, writtenBytes, writeCalls int64
	fetched, dirtied                               int64 // from and for a block device
}

// WatchFileIO begins to follow a process. The first look only takes a baseline.
func WatchFileIO(pid int) *FileIO {
	return &FileIO{pid: pid, read: map[fileID]int64{}, mapped: map[string]bool{}}
}

// Moved reports whether data has moved in bulk since the last call. It may block on a file server.
func (f *FileIO) Moved() (moved bool) {
	now, earlier := time.Now(), f.processes
	bulk := max(int64(now.Sub(f.lastLook).Seconds()*bulkRate), bulkRate/4)
	f.lastLook, f.processes = now, map[int]*ioSample{}
	if len(f.read)+len(f.mapped) > maxRemembered {
		clear(f.read)
		clear(f.mapped)
	}
	inherited := &ioSample{files: map[fileID]openFile{}}
	for _, sample := range earlier {
		maps.Copy(inherited.files, sample.files)
	}
	for _, pid := range Family(f.pid) {
		dir := processDir(pid)
		sample, err := dir.sampleIO()
		if err != nil {
			continue
		}
		f.processes[pid] = sample
		before := earlier[pid]
		if before == nil && earlier != nil {
			// All that a new child has written is news. What it has read may be just its program.
			moved = sample.written(inherited, bulk) || moved
		}
		if before == nil || before.started != sample.started {
			continue
		}
		sample.looks = before.looks + 1
		evidence := []bool{
			sample.written(before, bulk), f.wasRead(sample, before, bulk),
			f.pagedIn(dir, sample, before, bulk), sample.drained(dir, before, bulk),
		}
		moved = moved || slices.Contains(evidence, true)
	}
	return moved
}

// numbered lists a folder of threads or descriptors, which is empty once the process has gone.
func (d procDir) numbered(folder string) (numbers []int) {
	entries, _ := os.ReadDir(d.path(folder))
	for _, entry := range entries {
		if n, err := strconv.Atoi(entry.Name()); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func (d procDir) sampleIO() (*ioSample, error) {
	s, err := d.stat()
	if err != nil {
		return nil, err
	}
	return &ioSample{started: s.started, faults: s.faults, files: d.openFiles(), ioCounters: d.ioCounters()}, nil
}

func (d procDir) ioCounters() ioCounters {
	text, _ := d.read("io") // without it, sizes and positions still tell
	count := func(name string) int64 { return number(valueOf(text, name)) }
	return ioCounters{
		readBytes: count("rchar"), readCalls: count("syscr"), writtenBytes: count("wchar"), writeCalls: count("syscw"),
		fetched: count("read_bytes"), dirtied: count("write_bytes") - count("cancelled_write_bytes"),
	}
}

// written reports whether data went into a file that is no log.
func (s *ioSample) written(before *ioSample, bulk int64) bool {
	bytes, calls := s.writtenBytes-before.writtenBytes, s.writeCalls-before.writeCalls
	dirtied, faulted := s.dirtied-before.dirtied, (s.faults-before.faults)*int64(os.Getpagesize())
	block, logged := bytes/max(calls, 1), false
	for id, file := range s.files {
		old, known := before.files[id]
		grown := max(file.size-old.size, file.allocated-old.allocated)
		if !file.writable || known && grown == 0 && file.modified == old.modified {
			continue
		}
		if file.isLog(block) {
			logged = true
			continue
		}
		// The counters stand still during one long call, and the size when a file is written in place.
		if file.size >= bulk && (max(bytes, dirtied) >= bulk || known && max(grown, faulted) >= bulk) {
			return true
		}
	}
	// Files that were closed between two looks, or are only mapped, show in the blocks alone.
	return !logged && dirtied >= bulk && (calls == 0 || block >= 4*leastBlock)
}

// wasRead reports whether data came from a file that is not just being polled.
func (f *FileIO) wasRead(s, before *ioSample, bulk int64) (progress bool) {
	bytes, calls := s.readBytes-before.readBytes, s.readCalls-before.readCalls
	for id, file := range s.files {
		if !file.readable || file.size < bulk || bytes < bulk {
			continue
		}
		old, known := before.files[id]
		if known && file.position != old.position && file.size >= leastUnpolled && !file.writable {
			return true
		}
		// pread leaves the position alone, so the bytes are charged to each file that can have held them.
		plausible := file.position-old.position >= bulk && !file.writable || bytes/max(calls, 1) >= leastBlock
		if f.read[id] += bytes; plausible && f.read[id] <= passes*file.size && (!file.writable || !file.isLog(0)) {
			progress = true
		}
	}
	return progress || s.looks > 1 && s.fetched-before.fetched >= bulk
}

// pagedIn reports whether the process works its way through mapped files, or fills its memory in
// one long read. A process that has only just started faults in its own program.
func (f *FileIO) pagedIn(dir procDir, s, before *ioSample, bulk int64) (progress bool) {
	if s.resident, s.grew = before.resident, before.grew; s.faults == before.faults && s.looks > 1 {
		return false
	}
	status, _ := dir.read("status")
	kibibytes := func(name string) int64 { return number(strings.TrimSuffix(valueOf(status, name), " kB")) }
	s.resident = max(s.resident, (kibibytes("RssFile")+kibibytes("RssShmem"))<<10)
	newlyMapped, data := f.noteMappings(dir)
	// Code that first runs, as on an error, and the queues of a device count as resident files too.
	// They come at one go, while a walk through data goes on.
	if s.resident-before.resident >= bulk && data >= bulk {
		progress = s.grew != 0 && s.looks-s.grew <= longestStep
		s.grew = s.looks
	}
	if progress || s.looks > 1 && newlyMapped >= bulk {
		return true
	}
	return s.readCalls == before.readCalls && dir.waitsOnFile(s.files, unix.SYS_READ, unix.SYS_READV, unix.SYS_PREAD64, unix.SYS_PREADV)
}

// noteMappings returns the size of the mappings of files that it has not seen before, and that of all
// which are not of a program or a library.
func (f *FileIO) noteMappings(dir procDir) (fresh, data int64) {
	text, _ := os.ReadFile(dir.path("maps"))
	sizes, code := map[string]int64{}, map[string]bool{}
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line) // addresses, rights, offset, device, inode, path
		if len(fields) < 6 || fields[4] == "0" || !holdsData(fields[5]) {
			continue
		}
		from, to, _ := strings.Cut(fields[0], "-")
		start, _ := strconv.ParseInt(from, 16, 64) // the kernel wrote them
		end, _ := strconv.ParseInt(to, 16, 64)
		file := fields[3] + " " + fields[4]
		sizes[file] += end - start
		code[file] = code[file] || strings.Contains(fields[1], "x")
		if part := fields[2] + " " + file; !f.mapped[part] && !strings.HasSuffix(line, "(deleted)\n") {
			f.mapped[part], fresh = true, fresh+end-start
		}
	}
	for file, size := range sizes {
		if !code[file] {
			data += size
		}
	}
	return fresh, data
}
