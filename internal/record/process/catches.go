package process

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// Catches reports whether a process has a handler for a signal.
func Catches(pid int, signal syscall.Signal) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, mask, _ := strings.Cut(string(status), "SigCgt:")
	var caught uint64
	_, err := fmt.Sscanf(mask, "%x", &caught)
	return err == nil && caught&(1<<(signal-1)) != 0
}
