package perf

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Size is the bytes of an event's ring, a power of two.
type Size int

// A ring under the smallest would hold too little of a stack to be of use.
const smallest, largest Size = 16 << 10, 256 << 10

// Locked is the locked memory that a ring takes.
func (s Size) Locked() int { return int(s) + os.Getpagesize() }

// Samples is how many a ring holds. Each takes all the room for a stack, however shallow its own is.
func (s Size) Samples() int {
	if s <= 32<<10 {
		return 3
	}
	return 7
}

func (s Size) stack() int {
	const rest = 256 // of a sample
	return (int(s)/(s.Samples()+1) - rest) &^ 7
}

// SizeWithin returns the largest ring that locks at most so many bytes, or else the smallest.
func SizeWithin(bytes int) Size {
	size := largest
	for size > max(smallest, Size(os.Getpagesize())) && size.Locked() > bytes {
		size /= 2
	}
	return size
}

// Budget is how many bytes all rings of a job may lock on this host. The kernel adds them to the
// count of the user's locked pages that it holds against "ulimit -l" when the job sets up an
// io_uring. Memory that a rank locks for itself or for RDMA is counted apart.
func Budget() int {
	const share = 8
	return int(min(lockLimit()/share, mostLocked))
}

const mostLocked = 16 << 20

// Scarce reports whether the Budget is enough of "ulimit -l" for an io_uring to miss it.
func Scarce() bool { return lockLimit() < 64*mostLocked }

func lockLimit() uint64 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) // it can't fail for this resource
	return limit.Cur
}

// ErrLockedMemory says that there is no room for a ring.
var ErrLockedMemory = errors.New("ulimit -l leaves too little locked memory for perf events")

func refusal(err error) error {
	level, _ := os.ReadFile("/proc/sys/kernel/perf_event_paranoid") // a kernel without perf events has none
	if level := strings.TrimSpace(string(level)); errors.Is(err, unix.EACCES) && level > "2" {
		return fmt.Errorf("kernel.perf_event_paranoid is %s, which forbids perf events", level)
	}
	return fmt.Errorf("the kernel refuses perf events: %w", err)
}

// Check returns nil if this user's threads can be sampled, and else the reason.
func Check() error {
	size := SizeWithin(0)
	if size.Locked() > Budget() {
		return ErrLockedMemory
	}
	event, err := Open(os.Getpid(), size, time.Second, false)
	if err == nil {
		event.Close()
	}
	return err
}
