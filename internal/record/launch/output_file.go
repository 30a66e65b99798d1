package launch

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// tailWindow is how much of a file's end is read. Much of it may be left out.
	tailWindow = 256 << 10
	mostGrowth = 1 << 14
)

// An outputFile is a regular file that a job writes to. It is opened anew, for reading, so the job's
// own descriptor is never touched, and a file that is renamed or deleted is still the one read.
type outputFile struct {
	file *os.File
	// before is the end of what it held at the launch. If that changes, it was truncated.
	before  []byte
	start   int64
	growth  []growth
	sampled time.Time
}

// growth says that a file came to a size at some time between two looks.
type growth struct {
	after, by time.Time
	size      int64
}

// openOutputFiles opens those of a process's stdout and stderr that are files, each once.
func openOutputFiles(pid int) (files []*outputFile) {
	var seen os.FileInfo
	for _, fd := range []int{unix.Stdout, unix.Stderr} {
		path := fmt.Sprintf("/proc/%d/fd/%d", pid, fd)
		// To open a pipe or a device is to act on it.
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && !os.SameFile(info, seen) {
			if f, err := openOutputFile(path); err == nil {
				files, seen = append(files, f), info
			}
		}
	}
	return files
}

func openOutputFile(path string) (*outputFile, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	f := &outputFile{file: file, sampled: time.Now()}
	if f.start, err = f.size(); err != nil {
		_ = file.Close() // it was only read
		return nil, err
	}
	f.before = f.beforeStart()
	return f, nil
}

// size avoids fstat, for which NFS first writes out all that the job has written.
func (f *outputFile) size() (int64, error) { return f.file.Seek(0, io.SeekEnd) }

func (f *outputFile) beforeStart() []byte { return f.read(max(f.start-256, 0), f.start) }

func (f *outputFile) read(from, to int64) []byte {
	data := make([]byte, max(to-from, 0))
	n, _ := f.file.ReadAt(data, from) // what can't be read is not kept
	return data[:n]
}

// sample notes how far the file has grown.
func (f *outputFile) sample(now time.Time) {
	size, err := f.size()
	if err != nil {
		return
	}
	last := f.sizeBy(now)
	if size < last {
		f.start, f.before, f.growth, last = 0, nil, nil, 0
	}
	if size > last {
		f.growth = append(f.growth, growth{f.sampled, now, size})
	}
	if f.sampled = now; len(f.growth) == mostGrowth {
		for i := range mostGrowth / 2 {
			first, second := f.growth[2*i], f.growth[2*i+1]
			f.growth[i] = growth{first.after, second.by, second.size}
		}
		f.growth = f.growth[:mostGrowth/2]
	}
}

// sizeBy is the size that the file surely had by a time.
func (f *outputFile) sizeBy(t time.Time) int64 {
	return f.lastSize(func(g growth) bool { return !g.by.After(t) })
}

// mostSizeAt is the greatest size that it can have had at a time.
func (f *outputFile) mostSizeAt(t time.Time) int64 {
	return f.lastSize(func(g growth) bool { return g.after.Before(t) })
}

func (f *outputFile) lastSize(counts func(growth) bool) int64 {
	for _, g := range slices.Backward(f.growth) {
		if counts(g) {
			return g.size
		}
	}
	return f.start
}

// tail returns the end of what was surely written within a period.
func (f *outputFile) tail(p period) []byte {
	if !bytes.Equal(f.before, f.beforeStart()) {
		f.start, f.before = 0, nil
	}
	from, to := f.mostSizeAt(p.from), f.sizeBy(p.to)
	if to-from <= tailWindow {
		return f.read(from, to)
	}
	data := f.read(to-tailWindow, to)
	if _, whole, _ := bytes.Cut(data, []byte("\n")); len(whole) > 0 {
		return whole
	}
	return data
}
