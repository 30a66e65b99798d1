package bpf

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"mpitrace/trace"
)

// Event is a rare event of a socket or, where Cookie is zero, a transmit timeout of a NIC.
type Event struct {
	trace.NetworkEvent
	Cookie    uint64
	Interface int // its index, where known

	// Closed marks a socket's last change of state. The fields below it describe that end.
	Closed          bool
	NeverOpened     bool
	Error           syscall.Errno
	Acked, Received uint64
}

// ringSize is max_entries of the events map.
const ringSize = 128 << 10

// ring consumes a BPF ring buffer. Package ringbuf would do, but it calls bpf(2), which kernels
// before 5.19 refuse to users even on a descriptor that they hold.
type ring struct {
	consumer, producer *atomic.Uint64
	data               []byte // mapped twice in a row, so that no record wraps
}

func (r ring) drain(visit func(*objectEvent)) {
	at := r.consumer.Load()
	for end := r.producer.Load(); at < end; {
		record := r.data[at%ringSize:]
		header := view[atomic.Uint32](record).Load()
		if header&unix.BPF_RINGBUF_BUSY_BIT != 0 {
			break
		}
		if header == uint32(unsafe.Sizeof(objectEvent{})) {
			visit(view[objectEvent](record[unix.BPF_RINGBUF_HDR_SZ:]))
		}
		at += unix.BPF_RINGBUF_HDR_SZ + uint64(header&^unix.BPF_RINGBUF_DISCARD_BIT+7)&^7
	}
	r.consumer.Store(at)
}

// Events visits the events since the last call, in order, with their times on the clock of now.
func (p *Probes) Events(now func() trace.Time, visit func(Event)) {
	offset := now() - kernelTime()
	p.ring.drain(func(raw *objectEvent) {
		event := p.decode(raw)
		event.At = trace.Time(raw.At) + offset
		visit(event)
	})
}

var tcpStates = [...]string{
	"", "ESTABLISHED", "SYN_SENT", "SYN_RECV", "FIN_WAIT1", "FIN_WAIT2", "TIME_WAIT", "CLOSE", "CLOSE_WAIT", "LAST_ACK", "LISTEN", "CLOSING",
}

func (p *Probes) decode(raw *objectEvent) Event {
	end := func(address *[4]uint32, port uint16) netip.AddrPort {
		return netip.AddrPortFrom(netip.AddrFrom16(*(*[16]byte)(unsafe.Pointer(address))).Unmap(), port)
	}
	e := Event{Cookie: raw.Cookie, Interface: int(raw.Ifindex), Acked: raw.Acked, Received: raw.Received}
	e.Rank, e.Local, e.Remote = raw.Rank, end(&raw.Local, raw.LocalPort), end(&raw.Remote, raw.RemotePort)
	switch raw.Kind {
	case objectKindKIND_STATE:
		e.decodeState(raw)
	case objectKindKIND_TIMEOUT:
		e.Kind, e.Count = trace.NetTimeout, uint64(raw.Value)
	case objectKindKIND_RESET_SENT:
		e.Kind, e.Detail = trace.NetReset, "sent"
	case objectKindKIND_RESET_RECEIVED:
		e.Kind, e.Detail = trace.NetReset, "received"
	case objectKindKIND_ZERO_WINDOW:
		e.Kind, e.Count, e.Detail = trace.NetZeroWindow, uint64(raw.Value), "its own"
	case objectKindKIND_DROP:
		e.Kind, e.Detail = trace.NetDrop, p.dropReason(raw.Value)
	case objectKindKIND_TRANSMIT_TIMEOUT:
		e.NetworkEvent = trace.NetworkEvent{Kind: trace.NetCounter, Rank: trace.NoPeer, Count: 1, Detail: "transmit timeouts"}
	}
	return e
}

func (e *Event) decodeState(raw *objectEvent) {
	connecting := raw.OldState == unix.BPF_TCP_SYN_SENT
	switch {
	case raw.Value == unix.BPF_TCP_ESTABLISHED && connecting:
		e.Kind = trace.NetConnect
	case raw.Value == unix.BPF_TCP_ESTABLISHED:
		e.Kind = trace.NetAccept
	default:
		e.Kind, e.Detail = trace.NetState, tcpStates[min(int(raw.Value), len(tcpStates)-1)]
	}
	if raw.Value == unix.BPF_TCP_CLOSE {
		e.Closed, e.NeverOpened, e.Error = true, connecting, syscall.Errno(raw.Error)
	}
	if e.Error != 0 {
		e.Detail += ": " + e.Error.Error()
	}
}

// kernelTime is what bpf_ktime_get_ns would return now.
func kernelTime() trace.Time {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // cannot fail
	return trace.Time(now.Nano()) - namespaceOffset()
}

// namespaceOffset is how far a time namespace, as containers have, shifts the monotonic clock.
var namespaceOffset = sync.OnceValue(func() trace.Time {
	offsets, _ := os.ReadFile("/proc/self/timens_offsets") // absent where there are no such namespaces
	var seconds, nanoseconds trace.Time
	_, _ = fmt.Sscan(strings.TrimPrefix(string(offsets), "monotonic"), &seconds, &nanoseconds)
	return seconds*trace.Time(time.Second) + nanoseconds
})
