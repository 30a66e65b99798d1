package process

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"mpitrace/internal/record/stacks/unwind"
	"mpitrace/shim/shm"
	"mpitrace/trace"
)

// Values of si_code.
const (
	fromKernel                         = 0x80
	segvUnmapped, segvProtected        = 1, 2
	busMisaligned, busNoPage           = 1, 2
	busMemoryError, busMemoryErrorSoon = 4, 5
)

var arithmeticFaults = map[int32]trace.Meaning{
	1: trace.IntegerDivision, 3: trace.FloatDivision, 4: trace.FloatOverflow, 7: trace.FloatInvalid,
}

const (
	// nullReach is the usual vm.mmap_min_addr, below which nothing is ever mapped.
	nullReach = 64 << 10
	// probeReach is how far below the stack pointer code touches its stack.
	probeReach = 64 << 10
	// largestFrame tells large local arrays from a stack pointer that was overwritten.
	largestFrame = 1 << 40
	// fullBelow is the free space at which a file system can fail to give a page.
	fullBelow = 64 << 10
)

// describeFault says what a signal's code and address mean, while the rank's memory is as it was.
func (t *target) describeFault(m shm.Moment) *trace.Fault {
	signal := unix.Signal(m.Signal)
	f := &trace.Fault{Signal: unix.SignalName(signal), Code: int(m.Code), Address: m.Address, Sender: int(m.Sender)}
	pc, registers := unwind.FromContext(m.Registers[:])
	switch {
	case m.Sender != 0:
		f.Meaning = trace.Sent
	case m.Code <= 0:
	case signal == unix.SIGFPE:
		f.Meaning = arithmeticFaults[m.Code]
	case signal == unix.SIGILL:
		code := make([]byte, longestInstruction)
		n, _ := t.Memory.ReadAt(code, int64(pc)) // its mapping may end sooner
		f.Meaning, f.Extension = illegalInstruction(code[:n], cpuFlags())
	case m.Code == fromKernel, signal == unix.SIGBUS && m.Code == busMisaligned:
		f.Meaning = trace.InvalidAddress
	case signal == unix.SIGSEGV:
		sp, _ := registers.Get(unwind.StackPointer)
		t.describeAccess(f, pc, sp)
	case m.Code == busMemoryError || m.Code == busMemoryErrorSoon:
		f.Meaning = trace.MemoryError
	case m.Code == busNoPage:
		t.describeMissingPage(f)
	}
	return f
}

func (t *target) describeAccess(f *trace.Fault, pc, sp uint64) {
	if f.Address < nullReach {
		if f.Meaning = trace.NullPointer; f.Address == pc {
			f.Meaning = trace.NullCall
		}
		return
	}
	if f.Meaning, f.Limit = t.overflow(f.Address, sp); f.Meaning != "" {
		return
	}
	switch f.Code {
	case segvUnmapped:
		f.Meaning = trace.Unmapped
	case segvProtected:
		f.Meaning = trace.Protected
		if i := t.areaAt(f.Address); i >= 0 && t.areas[i].Inode != 0 {
			f.File = t.areas[i].Pathname
		}
	}
}

// overflow recognises an access of the innermost frame that lies beyond the end of its stack.
func (t *target) overflow(address, sp uint64) (trace.Meaning, uint64) {
	if address+probeReach < sp {
		return "", 0
	}
	at, holder := t.areaAt(address), t.areaAt(sp)
	if at >= 0 && at+1 < len(t.areas) && address < sp+probeReach {
		guard, stack := t.areas[at], t.areas[at+1]
		if !guard.Perms.Read && guard.Inode == 0 && stack.StartAddr == guard.EndAddr && stack.Perms.Write {
			return trace.ThreadStackOverflow, uint64(stack.EndAddr - guard.StartAddr)
		}
	}
	main := slices.IndexFunc(t.areas, func(area *procfs.ProcMap) bool { return area.Pathname == "[stack]" })
	var limit unix.Rlimit
	if main < 0 || holder >= 0 && holder != main || unix.Prlimit(t.pid, unix.RLIMIT_STACK, nil, &limit) != nil {
		return "", 0
	}
	if top := uint64(t.areas[main].EndAddr); address < top && top-address > limit.Cur && top-sp < largestFrame {
		return trace.StackOverflow, limit.Cur
	}
	return "", 0
}

func (t *target) areaAt(address uint64) int {
	return slices.IndexFunc(t.areas, func(area *procfs.ProcMap) bool {
		return uint64(area.StartAddr) <= address && address < uint64(area.EndAddr)
	})
}

// describeMissingPage says why a mapped file had no page at the address.
func (t *target) describeMissingPage(f *trace.Fault) {
	i := t.areaAt(f.Address)
	if i < 0 || t.areas[i].Inode == 0 {
		return
	}
	area := t.areas[i]
	f.File = strings.TrimSuffix(area.Pathname, " (deleted)")
	path := t.dir.path("root") + f.File
	if size, known := t.mappedSize(area, path); known && area.Offset+int64(f.Address-uint64(area.StartAddr)) >= size {
		f.Meaning = trace.BeyondFile
		return
	}
	var folder unix.Stat_t
	var space unix.Statfs_t
	if unix.Stat(filepath.Dir(path), &folder) == nil && folder.Dev == area.Dev &&
		unix.Statfs(filepath.Dir(path), &space) == nil && space.Blocks > 0 && space.Bavail*uint64(space.Bsize) < fullBelow {
		f.Meaning = trace.FileSystemFull
	}
}

// mappedSize finds a file that has been deleted only while it is open.
func (t *target) mappedSize(area *procfs.ProcMap, path string) (int64, bool) {
	paths := []string{path}
	descriptors, _ := filepath.Glob(t.dir.path("fd") + "/*")
	for _, descriptor := range descriptors {
		if link, _ := os.Readlink(descriptor); link == area.Pathname {
			paths = append(paths, descriptor)
		}
	}
	for _, path := range paths {
		var file unix.Stat_t
		if unix.Stat(path, &file) == nil && file.Ino == area.Inode && file.Mode&unix.S_IFMT == unix.S_IFREG {
			return file.Size, true
		}
	}
	return 0, false
}
