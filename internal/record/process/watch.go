package process

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"mpitrace/trace"
)

// Watcher observes the end of a process that is not a child. It is for one goroutine at a time,
// but for Glimpse.
type Watcher struct {
	dir     procDir
	started int64 // tells the process from a later one with its pid
	pidfd   int   // negative on kernels before 5.3
	end     *trace.End

	glimpsed atomic.Pointer[trace.End]
}

// Watch must be called while the process lives.
func Watch(pid int) *Watcher {
	w := &Watcher{dir: processDir(pid), pidfd: -1}
	if fd, err := unix.PidfdOpen(pid, 0); err == nil {
		w.pidfd = fd
	}
	s, _ := w.dir.stat() // if it is gone already, Ended says so
	w.started = s.started
	return w
}

// Ended says, without waiting, whether and how the process has ended. The caller fills At. Before
// Linux 6.15 the status is seen only until the parent collects it.
func (w *Watcher) Ended() (*trace.End, bool) {
	if w.end == nil && !w.surelyAlive() {
		if w.end = w.look(); w.end != nil {
			w.Close()
		}
	}
	return w.end, w.end != nil
}

// Glimpse keeps the status of a process that is dying, for Ended. The kernel shows it from before
// the process closes its descriptors, while the parent can collect it only afterwards.
func (w *Watcher) Glimpse() {
	// A stopped process has the signal that stopped it in the same place.
	if s, err := w.dir.stat(); err == nil && s.started == w.started && s.exitStatus != 0 && s.state != stopped && s.state != traced {
		w.glimpsed.Store(endOf(s.exitStatus))
	}
}

// Close releases a Watcher whose process has not ended.
func (w *Watcher) Close() {
	if w.pidfd >= 0 {
		_ = unix.Close(w.pidfd)
		w.pidfd = -1
	}
}

func (w *Watcher) surelyAlive() bool {
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(w.pidfd), Events: unix.POLLIN}}, 0)
	return w.pidfd >= 0 && err == nil && ready == 0
}

func (w *Watcher) look() *trace.End {
	s, err := w.dir.stat()
	switch {
	case err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ESRCH):
		return nil // such as a lack of descriptors, which says nothing about the process
	case err == nil && s.started == w.started:
		// A main thread that has left before the others is a zombie too.
		if s.ended() && s.threads <= 1 {
			return endOf(s.exitStatus)
		}
		return nil
	}
	info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
	if w.pidfd >= 0 && unix.IoctlPidfdInfo(w.pidfd, &info) == nil && info.Mask&unix.PIDFD_INFO_EXIT != 0 {
		return endOf(unix.WaitStatus(info.Exit_code))
	}
	return cmp.Or(w.glimpsed.Load(), &trace.End{Kind: trace.Vanished})
}

func endOf(status unix.WaitStatus) *trace.End {
	if status.Signaled() {
		name := cmp.Or(unix.SignalName(status.Signal()), fmt.Sprintf("signal %d", int(status.Signal())))
		return &trace.End{Kind: trace.Signaled, Signal: name}
	}
	return &trace.End{Kind: trace.Exited, Status: status.ExitStatus()}
}
