package ring

import (
	"sync/atomic"

	"mpitrace/shim/shm"
)

// Dying returns the moment at which a thread ends the rank, the signals that went to handlers in that
// thread, and the address of the traceback of an uncaught Python exception. Each may be zero.
func (r *Reader) Dying() (death shm.Moment, handled []shm.Moment, traceback uint64) {
	if atomic.LoadInt32(&r.header.Death.Tid) != 0 {
		death = r.header.Death
	}
	for _, moment := range r.header.Handled {
		if moment.Tid != 0 && moment.Tid == death.Tid {
			handled = append(handled, moment)
		}
	}
	death.Tid = int32(r.outerTID(int(death.Tid)))
	return death, handled, atomic.LoadUint64(&r.header.Traceback)
}
