package launch

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestStderrIsKeptOnlyWhileItServes(t *testing.T) {
	const never = 1000 * time.Hour
	for name, c := range map[string]struct{ rank0Ends, spoolHangs, hostEnds, want time.Duration }{
		"the sealing never ends":     {time.Hour, never, time.Hour, time.Hour},
		"the spool hangs":            {time.Hour, time.Minute, never, time.Hour},
		"other ranks outlive rank 0": {time.Minute, never, time.Hour, time.Hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, hostDone := time.Now(), make(chan struct{})
			time.AfterFunc(c.hostEnds, func() { close(hostDone) })
			awaitOverstay(func() bool { return time.Since(start) < c.rank0Ends }, func() {
				if time.Since(start) >= c.spoolHangs {
					<-t.Context().Done()
				}
			}, hostDone, stderrGrace)
			if late := time.Since(start) - c.want; late < stderrGrace || late > 2*stderrGrace {
				t.Errorf("%s: it was given back %v after the end", name, late)
			}
		})
	}
}
