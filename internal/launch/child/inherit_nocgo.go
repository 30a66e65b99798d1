//go:build !cgo

package child

// inheritedSignals knows nothing without C. Go itself keeps an ignored SIGHUP or SIGINT ignored.
func inheritedSignals() (ignored, blocked uint64) { return 0, 0 }
