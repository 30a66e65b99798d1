package layout

import (
	"os"
	"syscall"
)

// IsOwn reports whether the trace that a path names belongs to the user. Of a pipe that can't be told.
func IsOwn(path string) bool {
	info, err := os.Stdin.Stat()
	if path != "-" {
		located, _ := Locate(path)
		if info, err = os.Stat(located); err != nil {
			info, err = os.Stat(located + Suffix)
		}
	}
	if err != nil || !info.Mode().IsRegular() && !info.IsDir() {
		return false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}
