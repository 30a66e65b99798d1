package tracetest

import (
	"fmt"
	"slices"
	"time"

	"mpitrace/trace"
)

// Adapter is a family of RDMA hardware, with the names that its driver gives to counters. One that
// it lacks is empty.
type Adapter struct {
	Driver, LinkLayer string
	// PortName is the format of the name of a host's nth port.
	PortName                               string
	Timeout, GaveUp, GapSeen, PeerNotReady string
	NotReady                               string
	// CountsBytes and CountsPackets say in what its traffic is known.
	CountsBytes, CountsPackets bool
}

// The adapters.
var (
	MLX5 = Adapter{
		Driver: "mlx5_core", LinkLayer: "InfiniBand", PortName: "mlx5_%d:1", CountsBytes: true, CountsPackets: true,
		Timeout: "local_ack_timeout_err", GaveUp: "req_transport_retries_exceeded", GapSeen: "out_of_sequence",
		PeerNotReady: "rnr_nak_retry_err", NotReady: "out_of_buffer",
	}
	SoftRoCE = Adapter{
		Driver: "rxe", LinkLayer: "Ethernet", PortName: "rxe%d:1", CountsPackets: true,
		Timeout: "completer_retry_err", GaveUp: "retry_exceeded_err", GapSeen: "out_of_seq_request", PeerNotReady: "rcvd_rnr_err", NotReady: "send_rnr_err",
	}
	EFA = Adapter{
		Driver: "efa", LinkLayer: "Unspecified", PortName: "efa_%d:1", CountsBytes: true, CountsPackets: true,
		Timeout: "retrans_timeout_events",
	}
	OmniPath = Adapter{
		Driver: "hfi1", LinkLayer: "InfiniBand", PortName: "hfi1_%d:1", CountsBytes: true, CountsPackets: true,
		Timeout: "RcTimeOut", GapSeen: "RcSeqNak", PeerNotReady: "RnrNak",
	}
	Slingshot = Adapter{Driver: "cxi", LinkLayer: "Ethernet", PortName: "cxi%d", CountsBytes: true, Timeout: "pct_spt_timeouts", GaveUp: "connections_cancelled"}
)

// Port is an RDMA port. Its methods tell what its agent saw, in order of time, which is from the
// start of the story.
type Port struct {
	host    *Host
	index   int
	adapter Adapter
}

const portInterval = 500 * time.Millisecond

// AddPort gives a host an active port, whose adapter its ranks have open.
func (h *Host) AddPort(a Adapter) Port {
	if h.Network == nil {
		h.Network = &trace.Network{}
	}
	n := h.Network
	n.Start, n.UsesRDMA, n.Sources.RDMA, n.Sources.Sockets = h.Time(0), true, true, true
	port := trace.RDMAPort{
		Device: trace.Device{Name: fmt.Sprintf(a.PortName, len(n.Ports)), Driver: a.Driver, Mbps: 100_000, Up: true}, State: "ACTIVE", LinkLayer: a.LinkLayer,
	}
	for _, name := range []string{a.Timeout, a.GaveUp, a.GapSeen, a.PeerNotReady, a.NotReady} {
		if name != "" {
			port.Counted = append(port.Counted, trace.MeaningOf(name))
		}
	}
	if a.CountsBytes {
		port.Counted = append(port.Counted, trace.BytesSent, trace.BytesReceived)
	}
	if a.CountsPackets {
		port.Counted = append(port.Counted, trace.PacketsSent, trace.PacketsReceived)
	}
	n.Ports = append(n.Ports, port)
	return Port{h, len(n.Ports) - 1, a}
}

// State returns the port's record, which is valid until its host gets another port.
func (p Port) State() *trace.RDMAPort { return &p.host.Network.Ports[p.index] }

// Carries has the port send payload to another until a time. Of its packets, some may be lost.
func (p Port) Carries(to Port, packets, lost uint64, until time.Duration) {
	p.Sends(packets, until)
	from, peer := p.State(), to.State()
	if to.adapter.CountsPackets {
		peer.PacketsReceived += packets - lost
	}
	if to.adapter.CountsBytes {
		peer.Received += (packets - lost) << 12
	}
	from.Moved, peer.Moved, peer.Heard = p.host.Time(until), to.host.Time(until), to.host.Time(until)
	for _, port := range []*trace.RDMAPort{from, peer} {
		for i := range port.Errors {
			if port.Errors[i].Rose <= port.Moved {
				port.Errors[i].SinceMoved = 0
			}
		}
	}
}

// Sends has the port send packets that go nowhere, until a time.
func (p Port) Sends(packets uint64, until time.Duration) {
	state := p.State()
	if state.Spoke = p.host.Time(until); p.adapter.CountsPackets {
		state.PacketsSent += packets
	}
	if p.adapter.CountsBytes {
		state.Sent += packets << 12
	}
}

// Rises has a counter rise by a step every second, from one time to another. It does nothing if the
// name is empty.
func (p Port) Rises(name string, step uint64, from, until time.Duration) {
	if name == "" {
		return
	}
	state := p.State()
	i := slices.IndexFunc(state.Errors, func(c trace.Counter) bool { return c.Name == name })
	if i < 0 {
		i, state.Errors = len(state.Errors), append(state.Errors, trace.Counter{Name: name, First: p.host.Time(from - portInterval)})
	}
	c := &state.Errors[i]
	if time.Duration(p.host.Time(from)-c.Rose) > 5*time.Second {
		c.Began, c.Spell = p.host.Time(from-portInterval), 0
	}
	for at := from; at <= until; at += time.Second {
		c.Rose, c.Step = p.host.Time(at), step
		c.Rise, c.Spell, c.Rises, c.Rising = c.Rise+step, c.Spell+step, c.Rises+1, c.Rising+portInterval
		if c.Rose > state.Moved {
			c.SinceMoved += step
		}
	}
}

// GoesDown takes the port's link away.
func (p Port) GoesDown(at time.Duration) {
	state := p.State()
	state.Up, state.State, state.Changed = false, "DOWN", p.host.Time(at)
}

// Connect gives a rank a reliable queue pair on the port. The result is valid until its host's next one.
func (p Port) Connect(rank int, number, remote uint32) *trace.QueuePair {
	n := p.host.Network
	n.Sources.QueuePairs = true
	n.QueuePairs = append(n.QueuePairs, trace.QueuePair{
		Rank: int32(rank), Port: p.State().Name, Type: "RC", Number: number, Remote: remote, State: "RTS", First: n.Start, Spoke: p.State().Moved,
	})
	return &n.QueuePairs[len(n.QueuePairs)-1]
}
