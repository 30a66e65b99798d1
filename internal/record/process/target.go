package process

import (
	"os"
	"strings"

	"github.com/prometheus/procfs"

	"mpitrace/internal/record/stacks/python"
	"mpitrace/internal/record/stacks/unwind"
)

// target is a rank whose memory is open for reading.
type target struct {
	unwind.Process
	pid   int
	dir   procDir
	file  *os.File
	areas []*procfs.ProcMap
	err   error // why its memory is not open

	python   *python.Interpreter
	noPython error // why its interpreter can't be read

	ownNumbers bool // it has an interpreter, and a pid namespace of its own
}

// openTarget goes through a living thread, since the main one may have left.
func openTarget(pid, tid int) *target {
	t := &target{pid: pid, dir: processDir(tid)}
	process, err := procfs.NewProc(tid)
	if err == nil {
		t.areas, err = process.ProcMaps()
	}
	if err == nil {
		t.file, err = os.Open(t.dir.path("mem"))
	}
	if err != nil {
		t.err = denied(err)
	}
	t.Memory = t.file // a nil file fails every read
	for _, area := range t.areas {
		t.Mappings = append(t.Mappings, unwind.Mapping{
			Start: uint64(area.StartAddr), End: uint64(area.EndAddr), Offset: uint64(area.Offset),
			Inode: area.Inode, Path: area.Pathname,
		})
	}
	t.findPython()
	return t
}

func (t *target) close() { _ = t.file.Close() }

// sharedArea returns the name of the memory at an address if other processes can write to it.
func (t *target) sharedArea(address uint64) (string, bool) {
	for _, area := range t.areas {
		if uint64(area.StartAddr) <= address && address < uint64(area.EndAddr) && area.Perms.Shared {
			if strings.HasPrefix(area.Pathname, "/dev/zero") {
				return "shared memory", true
			}
			return area.Pathname, true
		}
	}
	return "", false
}
