package rdma

import (
	"time"

	"mpitrace/trace"
)

// Progress is what moved between two samples.
type Progress struct {
	// Moved says that a connection of the ranks advanced by more than a keepalive.
	Moved bool
	// Carried is the payload, in bytes, of the ports that the ranks have open. It may be another job's.
	Carried uint64
	// Memory is what the ranks have resident or pinned, in bytes.
	Memory uint64
}

// The bounds on the benefit of the doubt.
const (
	// doubtCopies of the ranks' memory are more than any one call moves.
	doubtCopies = 4
	doubtStalls = 5
	leastDoubt  = 2 * time.Minute
)

// Doubt gives a job the benefit of the doubt: it takes the payload of ports for the job's progress,
// for as long as that can be one transfer of the job. Queue pairs can't settle it, even if they are
// listed: their sequence numbers stand still during a long RDMA read.
type Doubt struct {
	since   trace.Time // the last progress that was surely the job's
	granted trace.Time // the last that was not
	carried uint64
}

// Reset notes progress that was surely the job's.
func (d *Doubt) Reset(progress trace.Time) {
	if progress > d.since {
		d.since, d.carried = progress, 0
	}
}

// Grants reports whether the ports' payload is progress now, given the job's last progress of any kind.
func (d *Doubt) Grants(p Progress, last, now trace.Time, stallAfter time.Duration) bool {
	if last != d.granted {
		d.Reset(last)
	}
	spent := d.carried > doubtCopies*p.Memory || time.Duration(now-d.since) > max(doubtStalls*stallAfter, leastDoubt)
	if d.carried += p.Carried; p.Carried == 0 || spent {
		return false
	}
	if last < now {
		d.granted = now
	}
	return true
}
