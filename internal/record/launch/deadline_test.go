package launch

import (
	"strings"
	"testing"
	"time"
)

func TestTimeoutLimit(t *testing.T) {
	for line, want := range map[string]time.Duration{
		"timeout 90 mpitrace":                              90 * time.Second,
		"/usr/bin/timeout -k 5 -s INT 1.5h mpitrace":       90 * time.Minute,
		"timeout --signal=TERM --foreground 2d mpitrace 7": 48 * time.Hour,
		"timeout soon mpitrace":                            0,
		"bash 90":                                          0,
	} {
		if got := timeoutLimit(strings.Fields(line)); got != want {
			t.Errorf("%s: got %v, want %v", line, got, want)
		}
	}
}
