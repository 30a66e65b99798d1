//go:build !cgo

package child

import "os"

// inheritedSignals knows nothing without C. Go itself keeps an ignored SIGHUP or SIGINT ignored.
func inheritedSignals() (ignored, blocked uint64) { return 0, 0 }

// JobEnvironment returns the environment that this process was given.
func JobEnvironment() []string { return os.Environ() }
