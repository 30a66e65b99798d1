// Command rank is libmpitrace-shim.so, which the preloaded library loads into a process that
// starts MPI. Only the C in this folder runs there, unless mpitrace_start_go is called.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
package main

// #cgo CFLAGS: -std=gnu11 -fvisibility=hidden
// #cgo LDFLAGS: -ldl
import "C"

import (
	"runtime"

	_ "mpitrace/shim/limits" // for its C
)

func main() {}

// mpitraceAwaitGo returns once the runtime has started, as every call from C does.
//
//export mpitraceAwaitGo
func mpitraceAwaitGo() (goroutines C.int) { return C.int(runtime.NumGoroutine()) }
