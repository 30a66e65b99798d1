// Command rank is libmpitrace-shim.so, which the preloaded library loads into a process that
// starts MPI. Go does the set-up, once; from then on only the C in this folder runs.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
package main

// #cgo CFLAGS: -std=gnu11 -fvisibility=hidden
// #cgo LDFLAGS: -ldl
// #include <stdlib.h>
// #include <sys/syscall.h>
// #include "rank.h"
// extern char **environ;
import "C"

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"mpitrace/shim/config"
	"mpitrace/shim/fingerprint"
	"mpitrace/shim/shm"
)

func main() {}

// mpitraceSetUp returns NULL, or the reason why the rank must run untraced. abi is NULL for an
// unknown library.
//
//export mpitraceSetUp
func mpitraceSetUp(abi, version, library *C.char) (failure *C.char) {
	debug.SetGCPercent(-1) // a collection would wake threads in the rank every two minutes
	defer func() {
		if p := recover(); p != nil {
			failure = C.CString(fmt.Sprint("mpitrace failed: ", p))
		}
	}()
	if abi == nil {
		return C.CString("its MPI library is unknown to mpitrace")
	}
	hello := shm.Hello{PID: os.Getpid(), ABI: C.GoString(abi), Path: C.GoString(library), Settings: fingerprint.Settings(presentEnvironment())}
	hello.Library, hello.Version = fingerprint.Library(C.GoString(version))
	hello.Program, _ = os.Executable() // without it, call sites merely stay unnamed
	hello.Job, hello.Rank, hello.Size = fingerprint.Job(os.Getenv)
	if err := setUp(hello); err != nil {
		return C.CString(err.Error())
	}
	return nil
}

// presentEnvironment has what the program set before it started MPI. Go knows only the variables
// that the process began with.
func presentEnvironment() (variables []string) {
	for at := C.environ; *at != nil; at = (**C.char)(unsafe.Add(unsafe.Pointer(at), unsafe.Sizeof(*at))) {
		variables = append(variables, C.GoString(*at))
	}
	return variables
}

func setUp(hello shm.Hello) error {
	recording, err := config.Decode(os.Getenv(config.Variable))
	if err != nil {
		return err
	}
	memory, err := shareMemory(hello)
	if err != nil {
		return fmt.Errorf("no memory to share with the agent: %w", err)
	}
	patience := 3 * time.Second
	if recording.Output != "" {
		patience += 5 * time.Second // rank 0's agent also seals the trace
	}
	C.mt_configure_agent(C.CString(recording.Agent), agentEnvironment(), C.int(patience.Milliseconds()))
	connection, err := meetAgent(socketName(recording, hello.Job), memory, startAgent)
	if err != nil {
		return errors.Join(err, syscall.Close(memory))
	}
	C.mt_use_agent(C.int(connection))
	return nil
}

// shareMemory makes the memory that the rank logs to. It has no name, so no other user can reach
// it, a full /dev/shm can't fail it, and no kill leaves it behind.
func shareMemory(hello shm.Hello) (fd int, err error) {
	text, err := json.Marshal(hello)
	if err != nil || len(text) >= shm.NotesAt-shm.HelloAt {
		return -1, errors.Join(err, errors.New("the MPI settings in the environment are too long"))
	}
	const closeOnExec = 1
	name := []byte("mpitrace\x00")
	made, _, errno := syscall.Syscall(C.SYS_memfd_create, uintptr(unsafe.Pointer(&name[0])), closeOnExec, 0)
	if errno != 0 {
		return -1, errno
	}
	C.mt_memory = C.mt_keep(C.int(made))
	fd = int(C.mt_memory.fd)
	firstThread, ringWords := shm.ThreadRegion(0)
	if !C.mt_reserve(0, shm.SkippedAt) || !C.mt_reserve(shm.RequestsAt, C.MT_UNIT) ||
		!C.mt_reserve(C.size_t(firstThread), C.size_t(shm.ThreadSize+8*ringWords)) {
		return -1, errors.Join(errors.New("memory is short, or the limit on file sizes (ulimit -f) is below 32 MiB"), syscall.Close(fd))
	}
	mapping, err := syscall.Mmap(fd, 0, shm.ThreadsAt, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return -1, errors.Join(err, syscall.Close(fd))
	}
	copy(mapping[shm.HelloAt:], text)
	header := (*shm.Header)(unsafe.Pointer(&mapping[0]))
	header.Version = shm.Version
	if counterIsSteady() {
		header.Counter = 1
	}
	C.mt_use_memory(unsafe.Pointer(header))
	return fd, nil
}

// counterIsSteady reports whether the CPU's counter runs evenly and alike on all cores. The kernel
// withdraws it as a clock source when it finds otherwise.
func counterIsSteady() bool {
	sources, _ := os.ReadFile("/sys/devices/system/clocksource/clocksource0/available_clocksource")
	return runtime.GOARCH == "arm64" || slices.Contains(strings.Fields(string(sources)), "tsc")
}

// agentEnvironment is the rank's, without what would load other tools into the agent.
func agentEnvironment() **C.char {
	kept := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "LD_PRELOAD=") || strings.HasPrefix(v, "LD_AUDIT=")
	})
	list := (**C.char)(C.calloc(C.size_t(len(kept)+1), C.size_t(unsafe.Sizeof(uintptr(0)))))
	for i, variable := range kept {
		unsafe.Slice(list, len(kept))[i] = C.CString(variable)
	}
	return list
}

func startAgent(listener int) error {
	if errno := C.mt_start_agent(C.CString(shm.Listen), C.int(listener), -1); errno != 0 {
		return syscall.Errno(errno)
	}
	return nil
}
