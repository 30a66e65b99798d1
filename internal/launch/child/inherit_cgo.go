package child

// #cgo LDFLAGS: -Wl,--wrap=mmap
// #include <stdint.h>
// #include "go_runtime.h"
// extern uint64_t mpitrace_ignored_signals, mpitrace_blocked_signals;
import "C"

import "unsafe"

// inheritedSignals returns the signals that were ignored and blocked when this process started.
func inheritedSignals() (ignored, blocked uint64) {
	return uint64(C.mpitrace_ignored_signals), uint64(C.mpitrace_blocked_signals)
}

// JobEnvironment returns the environment that this process was given, with Go's variables.
func JobEnvironment() (env []string) {
	for entry := C.mpitrace_job_environment; entry != nil && *entry != nil; entry = (**C.char)(unsafe.Add(unsafe.Pointer(entry), unsafe.Sizeof(*entry))) {
		env = append(env, C.GoString(*entry))
	}
	return env
}
