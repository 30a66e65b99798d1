package ring

import (
	"github.com/prometheus/procfs"
)

// outerTID returns this process's number for a thread of the rank, which in a container may number
// its threads otherwise. It is zero for one that ended before it was seen.
func (m *Memory) outerTID(tid int) int {
	if m.outerTIDs == nil || tid == 0 {
		return tid
	}
	m.tidsLock.Lock()
	defer m.tidsLock.Unlock()
	if _, known := m.outerTIDs[tid]; !known {
		m.outerTIDs[tid] = 0
		threads, _ := procfs.AllThreads(m.Hello.PID)
		for _, thread := range threads {
			if status, err := thread.NewStatus(); err == nil && len(status.NSpids) > 0 {
				m.outerTIDs[int(status.NSpids[len(status.NSpids)-1])] = thread.PID
			}
		}
	}
	return m.outerTIDs[tid]
}

func (t *thread) tid() int { return t.reader.outerTID(int(t.shared.Tid)) }
