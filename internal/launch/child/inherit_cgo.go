package child

// #include <stdint.h>
// extern uint64_t mpitrace_ignored_signals, mpitrace_blocked_signals;
import "C"

// inheritedSignals returns the signals that were ignored and blocked when this process started.
func inheritedSignals() (ignored, blocked uint64) {
	return uint64(C.mpitrace_ignored_signals), uint64(C.mpitrace_blocked_signals)
}
