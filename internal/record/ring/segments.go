package ring

import (
	"encoding/binary"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

const segmentIDSize = 4

// segmentRegion is mapRegion for a rank under a low "ulimit -f", as layout.h describes it.
func (m *Memory) segmentRegion(thread int, offset int64, size int) ([]byte, error) {
	for len(m.segments) <= thread {
		if err := m.attachNextSegment(); err != nil {
			return nil, fmt.Errorf("mapping a rank's memory: %w", err)
		}
	}
	if thread > 0 {
		offset = 0
	}
	data := m.segments[thread]
	if int(offset)+size > len(data) {
		return nil, errTooShort
	}
	return data[offset:][:size], nil
}

func (m *Memory) attachNextSegment() error {
	listed := make([]byte, segmentIDSize)
	if n, err := unix.Pread(m.fd, listed, int64(segmentIDSize*len(m.segments))); n < len(listed) {
		return errors.Join(err, errTooShort)
	}
	id := int(binary.NativeEndian.Uint32(listed))
	var segment unix.SysvShmDesc
	if _, err := unix.SysvShmCtl(id, unix.IPC_STAT, &segment); err != nil {
		return err
	}
	// After the rank's end, or in another IPC namespace, the id may be that of a job's own memory.
	if m.Hello.PID != 0 && int(segment.Cpid) != m.Hello.PID {
		return errors.New("its segment is out of the agent's reach")
	}
	data, err := unix.SysvShmAttach(id, 0, 0)
	if err == nil {
		m.segments = append(m.segments, data)
	}
	return err
}
