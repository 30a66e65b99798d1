package bpf

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"mpitrace/trace"
)

// slotTries is SLOT_TRIES of shared.h.
const slotTries = 4

// Probes reads a set of attached probes. It is not safe for concurrent use.
type Probes struct {
	attachment *attachment
	mappings   [][]byte
	shared     *objectShared
	ring       ring
}

func open(a *attachment) (*Probes, error) {
	p := &Probes{attachment: a}
	var failure error
	mmap := func(fd, offset, size, protection int) []byte {
		memory, err := unix.Mmap(fd, int64(offset), size, protection, unix.MAP_SHARED)
		p.mappings, failure = append(p.mappings, memory), errors.Join(failure, err)
		return memory
	}
	const readWrite = unix.PROT_READ | unix.PROT_WRITE
	page := os.Getpagesize()
	state := mmap(a.descriptors[0], 0, int(unsafe.Sizeof(objectShared{})), readWrite)
	consumer := mmap(a.descriptors[1], 0, page, readWrite)
	producer := mmap(a.descriptors[1], page, page+2*ringSize, unix.PROT_READ)
	if failure != nil {
		p.Close()
		return nil, fmt.Errorf("map the eBPF probes' memory: %w", failure)
	}
	p.shared = view[objectShared](state)
	p.ring = ring{view[atomic.Uint64](consumer), view[atomic.Uint64](producer), producer[page:]}
	return p, nil
}

func view[T any](memory []byte) *T { return (*T)(unsafe.Pointer(&memory[0])) }

// Close detaches the probes.
func (p *Probes) Close() {
	for _, memory := range p.mappings {
		_ = unix.Munmap(memory)
	}
	p.mappings = nil
	p.attachment.close()
}

// MissingHooks names the tracepoints that the kernel lacks or would not attach.
func (p *Probes) MissingHooks() []string { return p.attachment.MissingHooks }

// AddProcess makes the probes follow the sockets that a rank connects or listens on from now on.
// Of two processes whose numbers collide, the sockets of one are followed only through Adopt.
func (p *Probes) AddProcess(rank int32, pid int) {
	owner := &p.shared.Processes[pid%len(p.shared.Processes)]
	owner.Rank = rank
	atomic.StoreUint32(&owner.Key, uint32(pid))
}

// AddListener makes the probes follow the connections that a rank accepts on an existing port.
func (p *Probes) AddListener(rank int32, port uint16) {
	owner := &p.shared.Listeners[int(port)%len(p.shared.Listeners)]
	owner.Rank = rank
	atomic.StoreUint32(&owner.Key, uint32(port))
}

// Adopt makes the probes follow an existing socket, if there is room and it is this user's.
func (p *Probes) Adopt(rank int32, cookie uint64) {
	slots := &p.shared.Slots
	first := int(cookie * 0x9E3779B97F4A7C15 >> (64 - bits.Len(uint(len(slots)-1))))
	for try := range slotTries {
		if atomic.LoadUint64(&slots[(first+try)%len(slots)].Cookie) == cookie {
			return
		}
	}
	for try := range slotTries {
		if slot := &slots[(first+try)%len(slots)]; atomic.CompareAndSwapUint64(&slot.Cookie, 0, cookie) {
			slot.Rank = rank
			return
		}
	}
}

// Sweep visits the sums of each socket that is followed. It stops following one that the kernel
// has closed, or for which visit returns false.
func (p *Probes) Sweep(visit func(cookie uint64, packets trace.FlowPackets) (keep bool)) {
	for i := range p.shared.Slots {
		slot := &p.shared.Slots[i]
		cookie := atomic.LoadUint64(&slot.Cookie)
		if cookie == 0 {
			continue
		}
		closed := atomic.LoadUint32(&slot.Closed) != 0
		keep := visit(cookie, trace.FlowPackets{
			Sent: slot.Sent, Offloaded: slot.Offloaded, OffloadedBytes: slot.OffloadedBytes,
			Largest: slot.Largest, LargestPassed: slot.LargestPassed, Retransmitted: slot.Retransmitted,
			ZeroWindows: slot.ZeroWindows, WorstRTT: time.Duration(slot.WorstRttUs) * time.Microsecond,
		})
		if closed || !keep {
			*slot = objectSlot{Cookie: cookie}
			atomic.StoreUint64(&slot.Cookie, 0)
		}
	}
}

// Drops yields how many of the job's packets the kernel has dropped, for each reason.
func (p *Probes) Drops(yield func(reason string, count uint64) bool) {
	for reason := range p.shared.Drops {
		if count := atomic.LoadUint64(&p.shared.Drops[reason]); count > 0 && !yield(p.dropReason(uint32(reason)), count) {
			return
		}
	}
}

func (p *Probes) dropReason(reason uint32) string {
	if name, known := p.attachment.DropReasons[reason]; known && reason != 0 {
		return name
	}
	return "NOT_SPECIFIED"
}

// BadChecksums counts the TCP segments that reached this host damaged, whoever they were for.
func (p *Probes) BadChecksums() uint64 { return atomic.LoadUint64(&p.shared.BadChecksums) }

// TakeLost counts the events and sockets that found no room since the last call.
func (p *Probes) TakeLost() uint64 { return atomic.SwapUint64(&p.shared.Lost, 0) }
