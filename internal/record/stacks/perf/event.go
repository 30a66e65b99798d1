// Package perf samples the registers and stack of another process's thread with perf_event_open. The
// kernel copies them in a timer interrupt, so the thread gets no signal and is never stopped. The
// clock is a software one, which leaves the CPU's counters to the job.
package perf

import (
	"fmt"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Event samples one thread while it runs outside the kernel.
type Event struct {
	fd     int
	memory []byte
	header *unix.PerfEventMmapPage
	ring   []byte
	joined []byte // a record that wraps around the ring
	sample Sample
}

// Open takes a sample after each period of the thread's CPU time. If prompt is set, each makes the
// descriptor readable.
func Open(tid int, size Size, period time.Duration, prompt bool) (*Event, error) {
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_TASK_CLOCK, Size: unix.PERF_ATTR_SIZE_VER3,
		Sample:      uint64(period),
		Sample_type: unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER,
		// Root could sample the kernel too, but then a trace would mean different things for different users.
		Bits:    unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv | unix.PerfBitMmap | unix.PerfBitUseClockID,
		Clockid: unix.CLOCK_MONOTONIC, Sample_regs_user: registerMask, Sample_stack_user: uint32(size.stack()),
	}
	if prompt {
		attr.Wakeup = 1
	}
	fd, err := unix.PerfEventOpen(&attr, tid, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return nil, refusal(err)
	}
	memory, err := unix.Mmap(fd, 0, size.Locked(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		_ = unix.Close(fd)
		return nil, fmt.Errorf("%w (%w)", ErrLockedMemory, err)
	}
	header := (*unix.PerfEventMmapPage)(unsafe.Pointer(&memory[0]))
	return &Event{fd: fd, memory: memory, header: header, ring: memory[os.Getpagesize():]}, nil
}

// Descriptor is for poll, which says POLLHUP once the thread has ended.
func (e *Event) Descriptor() int { return e.fd }

// SetPeriod begins a new period, and forgets the part of the old one that has passed.
func (e *Event) SetPeriod(period time.Duration) {
	// It fails only for a period of zero.
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(e.fd), unix.PERF_EVENT_IOC_PERIOD, uintptr(unsafe.Pointer(&period)))
}

// Close gives the locked memory back.
func (e *Event) Close() { _, _ = unix.Munmap(e.memory), unix.Close(e.fd) }

// Ended reports whether the thread has.
func (e *Event) Ended() bool {
	polled := []unix.PollFd{{Fd: int32(e.fd)}}
	_, _ = unix.Poll(polled, 0) // an error leaves the answer at no
	return polled[0].Revents&unix.POLLHUP != 0
}
