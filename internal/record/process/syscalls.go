package process

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// timeoutForm says how a system call is told to wait for ever.
type timeoutForm uint8

const (
	untimed       timeoutForm = iota
	alwaysTimed               // it is a sleep
	milliseconds              // for ever if negative
	timespecOrNil             // for ever if null
)

// object says what a system call's arguments name.
type object uint8

const (
	nothing object = iota
	descriptor
	pollSet
	firstPath
	secondPath
	child
)

// syscallKind describes a system call in which a thread may wait.
type syscallKind struct {
	name       string
	on         object
	timeout    timeoutForm
	timeoutArg int
	// resumes says that after a ptrace stop the kernel takes the call up again, with the time that
	// was left. Others may return EINTR or a short count; signal(7) lists them.
	resumes bool
}

var syscalls = func() map[int]syscallKind {
	kinds := map[int]syscallKind{
		unix.SYS_NANOSLEEP:       {name: "nanosleep", timeout: alwaysTimed, resumes: true},
		unix.SYS_CLOCK_NANOSLEEP: {name: "clock_nanosleep", timeout: alwaysTimed, resumes: true},
		unix.SYS_RESTART_SYSCALL: {timeout: milliseconds, timeoutArg: 2, resumes: true}, // a resumed sleep or poll
		unix.SYS_FUTEX:           {name: "futex", timeout: timespecOrNil, timeoutArg: 3, resumes: true},
		unix.SYS_PPOLL:           {name: "ppoll", on: pollSet, timeout: timespecOrNil, timeoutArg: 2, resumes: true},
		unix.SYS_PSELECT6:        {name: "select", timeout: timespecOrNil, timeoutArg: 4, resumes: true},
		unix.SYS_FLOCK:           {name: "flock", on: descriptor, resumes: true},
		unix.SYS_FCNTL:           {name: "fcntl", on: descriptor, resumes: true},
		unix.SYS_WAIT4:           {name: "wait4", on: child, resumes: true},
		unix.SYS_WAITID:          {name: "waitid", resumes: true},
		unix.SYS_RT_SIGSUSPEND:   {name: "sigsuspend", resumes: true},
		unix.SYS_RT_SIGTIMEDWAIT: {name: "sigtimedwait", timeout: timespecOrNil, timeoutArg: 2},
		unix.SYS_EPOLL_PWAIT:     {name: "epoll_pwait", timeout: milliseconds, timeoutArg: 3},
		unix.SYS_EPOLL_PWAIT2:    {name: "epoll_pwait2", timeout: timespecOrNil, timeoutArg: 3},
		unix.SYS_SEMOP:           {name: "semop"},
		unix.SYS_SEMTIMEDOP:      {name: "semtimedop", timeout: timespecOrNil, timeoutArg: 3},
		unix.SYS_MSGRCV:          {name: "msgrcv"},
		unix.SYS_IO_GETEVENTS:    {name: "io_getevents"},
		unix.SYS_OPENAT:          {name: "open", on: secondPath},
		unix.SYS_SCHED_YIELD:     {name: "sched_yield"},
		unix.SYS_UNLINKAT:        {name: "unlink", on: secondPath},
		unix.SYS_MKDIRAT:         {name: "mkdir", on: secondPath},
		unix.SYS_RENAMEAT:        {name: "rename", on: secondPath},
		unix.SYS_STATX:           {name: "statx", on: secondPath},
		unix.SYS_NEWFSTATAT:      {name: "stat", on: secondPath},
	}
	for number, name := range map[int]string{
		unix.SYS_READ: "read", unix.SYS_READV: "readv", unix.SYS_PREAD64: "pread",
		unix.SYS_WRITE: "write", unix.SYS_WRITEV: "writev", unix.SYS_PWRITE64: "pwrite",
		unix.SYS_FSYNC: "fsync", unix.SYS_FDATASYNC: "fdatasync", unix.SYS_IOCTL: "ioctl",
		unix.SYS_PREADV: "preadv", unix.SYS_PWRITEV: "pwritev", unix.SYS_LSEEK: "lseek", unix.SYS_CLOSE: "close",
		unix.SYS_FSTAT: "fstat", unix.SYS_FTRUNCATE: "ftruncate", unix.SYS_FALLOCATE: "fallocate",
		unix.SYS_SYNC_FILE_RANGE: "sync_file_range", unix.SYS_SYNCFS: "syncfs", unix.SYS_GETDENTS64: "getdents",
		unix.SYS_RECVFROM: "recv", unix.SYS_RECVMSG: "recvmsg", unix.SYS_SENDTO: "send", unix.SYS_SENDMSG: "sendmsg",
		unix.SYS_CONNECT: "connect", unix.SYS_ACCEPT: "accept", unix.SYS_ACCEPT4: "accept",
	} {
		kinds[number] = syscallKind{name: name, on: descriptor}
	}
	maps.Copy(kinds, archSyscalls)
	return kinds
}()

// wait is where a thread that is not running stands, from its "syscall" file.
type wait struct {
	number int // negative outside a system call, as in a page fault
	args   [6]uint64
	sp, pc uint64
}

// wait returns nil for a thread that is running.
func (d procDir) wait() (*wait, error) {
	text, err := d.read("syscall")
	fields := strings.Fields(text)
	if len(fields) < 3 {
		return nil, err
	}
	values := make([]uint64, len(fields)-1)
	for i := range values {
		values[i], _ = strconv.ParseUint(fields[i+1], 0, 64) // the kernel wrote them
	}
	last := len(values) - 1
	w := &wait{number: int(number(fields[0])), sp: values[last-1], pc: values[last]}
	copy(w.args[:], values[:last-1])
	return w, nil
}

func (w *wait) kind() syscallKind {
	if kind, ok := syscalls[w.number]; ok {
		return kind
	}
	if w.number < 0 {
		return syscallKind{name: "a page fault"}
	}
	return syscallKind{name: fmt.Sprintf("system call %d", w.number)}
}

func (w *wait) timed() bool {
	switch kind := w.kind(); kind.timeout {
	case alwaysTimed:
		return true
	case milliseconds:
		return int32(w.args[kind.timeoutArg]) != -1
	case timespecOrNil:
		return w.args[kind.timeoutArg] != 0
	default:
		return false
	}
}
