package process

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"mpitrace/internal/record/stacks/python"
	"mpitrace/trace"
)

// InCXXException reports whether a thread unwinds for a C++ exception or is in a catch block, given the
// address of its __cxa_eh_globals. By the Itanium ABI those begin with the caught ones and a count of the rest.
func InCXXException(pid int, globals uint64) bool {
	var data [12]byte
	local := []unix.Iovec{{Base: &data[0], Len: uint64(len(data))}}
	n, _ := unix.ProcessVMReadv(pid, local, []unix.RemoteIovec{{Base: uintptr(globals), Len: len(data)}}, 0)
	return n == len(data) && (binary.LittleEndian.Uint64(data[:]) != 0 || binary.LittleEndian.Uint32(data[8:]) != 0)
}

// raisedAt returns the traceback of the Python exception that a thread is handling.
func (t *target) raisedAt(tid int) []trace.Site {
	if t.python == nil {
		return nil
	}
	return pythonSites(t.python.Traceback(t.innerTID(tid)))
}

func pythonSites(frames []python.Frame) (sites []trace.Site) {
	for _, frame := range frames {
		sites = append(sites, trace.PythonSite(frame.Code.File, frame.Code.Function, frame.Line()))
	}
	return sites
}
