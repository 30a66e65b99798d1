package trace

import (
	"net/netip"
	"time"
)

// Network is the state of a host's network in a snapshot. It says when things last changed, so a
// verdict needs no history. A Time of zero in it means never.
type Network struct {
	Start   Time           `json:"start"` // counts are since then
	At      Time           `json:"at"`
	Sources NetworkSources `json:"sources"`

	NICs       []NIC       `json:"nics,omitempty"`
	Ports      []RDMAPort  `json:"ports,omitempty"`
	Neighbours []Neighbour `json:"neighbours,omitempty"` // those that a Flow leads to
	// Errors has the TCP error counters of the whole host that rose, and the packets of the job
	// that the kernel dropped, by reason.
	Errors []Counter `json:"errors,omitempty"`

	// Flows has the job's connections, open and closed. Where there are too many, it has those in
	// trouble and the busiest, and OmittedFlows counts the rest.
	Flows        []Flow     `json:"flows,omitempty"`
	OmittedFlows int        `json:"omitted_flows,omitempty"`
	Listeners    []Listener `json:"listeners,omitempty"`
	// UsesRDMA says that a rank has had an RDMA device open.
	UsesRDMA bool `json:"uses_rdma,omitempty"`
	// RDMAMoved is when payload on the ranks' queue pairs or ports was last taken for the job's progress.
	RDMAMoved Time `json:"rdma_moved,omitempty"`
	// QueuePairs has those of the ranks that the kernel lists, open and closed. Where there are too
	// many, it has those in trouble and the busiest, and OmittedQueuePairs counts the rest.
	QueuePairs        []QueuePair `json:"queue_pairs,omitempty"`
	OmittedQueuePairs int         `json:"omitted_queue_pairs,omitempty"`
	// Locked has an entry for each rank, on a host with RDMA ports.
	Locked []LockedMemory `json:"locked,omitempty"`
}

// NetworkSources says what an agent could observe.
type NetworkSources struct {
	BPF     bool `json:"bpf"`
	Sockets bool `json:"sockets"`
	NIC     bool `json:"nic"`
	RDMA    bool `json:"rdma"`
	// NoBPF says why BPF is false.
	NoBPF string `json:"no_bpf,omitempty"`
	// MissingHooks names the tracepoints that this kernel would not attach.
	MissingHooks []string `json:"missing_hooks,omitempty"`
	// QueuePairs says that the kernel has listed queue pairs. It leaves out those made through DEVX.
	QueuePairs bool `json:"queue_pairs,omitempty"`
	// NoQueuePairs says why those that carry the ranks' data may be missing, or show no sequence numbers.
	NoQueuePairs string `json:"no_queue_pairs,omitempty"`
}

// Counter is an error counter that rose while the job ran.
type Counter struct {
	Name string `json:"name"`
	Rise uint64 `json:"rise"`
	// Rose is when it was last seen to have risen, and Step is by how much.
	Rose Time   `json:"rose"`
	Step uint64 `json:"step"`
	// Rises is how many samples saw it rise. One that rises all the time explains little.
	Rises uint32 `json:"rises"`
	// Rising sums the intervals between samples in which it rose, and First is when the first began.
	Rising time.Duration `json:"rising,omitempty"`
	First  Time          `json:"first,omitempty"`
	// Spell is its rise since Began: the latest run of rises with no pause of five seconds.
	Spell uint64 `json:"spell,omitempty"`
	Began Time   `json:"began,omitempty"`
	// SinceMoved is its rise since its RDMA port last Moved.
	SinceMoved uint64 `json:"since_moved,omitempty"`
}

// Device is what NICs and RDMA ports have in common. Its counts include other jobs' traffic.
type Device struct {
	Name     string `json:"name"` // such as "eth0" or "mlx5_0:1"
	Driver   string `json:"driver,omitempty"`
	Firmware string `json:"firmware,omitempty"`
	Mbps     int64  `json:"mbps,omitempty"` // zero if unknown

	Up      bool `json:"up"`
	Changed Time `json:"changed,omitempty"` // when Up last changed

	Sent     uint64 `json:"sent,omitempty"`
	Received uint64 `json:"received,omitempty"`
	Heard    Time   `json:"heard,omitempty"` // something arrived after this time
	// Saturated is how long it ran near its rate in either direction.
	Saturated time.Duration `json:"saturated,omitempty"`
	Errors    []Counter     `json:"errors,omitempty"`
}

// NIC is a network interface other than loopback.
type NIC struct {
	Device
	DriverVersion string         `json:"driver_version,omitempty"`
	MTU           int            `json:"mtu"`
	Addresses     []netip.Prefix `json:"addresses,omitempty"`
	Kind          string         `json:"kind,omitempty"`   // "device" for hardware, else such as "bridge" or "bond"
	Master        string         `json:"master,omitempty"` // the bond or bridge that it is part of
	Parent        string         `json:"parent,omitempty"` // the interface that a VLAN, macvlan or tunnel runs on
	// Offloads lists the offload features that are on, by the short names of "ethtool -K".
	Offloads []string `json:"offloads,omitempty"`
	// MaxSegments is the most segments that one offloaded packet may hold; zero if unknown.
	MaxSegments uint32 `json:"max_segments,omitempty"`
}

// Neighbour is what ARP or neighbour discovery knows of an address on the same link.
type Neighbour struct {
	Address   netip.Addr `json:"address"`
	Failed    bool       `json:"failed,omitempty"` // it does not answer
	Confirmed Time       `json:"confirmed,omitempty"`
}

// Owners of a Flow that are not ranks.
const (
	Launcher = -1 // the launcher or its daemon
	// UnknownOwner is that of an attempt to connect to a nearby address that failed too soon for
	// its process to be found. It is the job's only if it was aimed at a Listener.
	UnknownOwner = -2
)

// Greeting bounds the bytes with which the ends of a connection tell each other who they are.
const Greeting = 128

// Listener is a TCP port on which a rank accepts connections, or did.
type Listener struct {
	Rank    int32          `json:"rank"`
	Address netip.AddrPort `json:"address"`
}

// Flow is this host's end of a TCP connection. Once it is Closed, all but its totals and Heard
// stay as they last were while it was open.
type Flow struct {
	Rank   int32          `json:"rank"` // or Launcher, or UnknownOwner
	Local  netip.AddrPort `json:"local"`
	Remote netip.AddrPort `json:"remote"`

	First      Time   `json:"first"`
	Last       Time   `json:"last"`                 // when it was last seen open
	Connecting bool   `json:"connecting,omitempty"` // the handshake never completed
	Closed     bool   `json:"closed,omitempty"`
	Error      string `json:"error,omitempty"` // what ended it, such as "connection refused"; needs eBPF

	FlowTotals
	Moved Time `json:"moved,omitempty"` // when more than a heartbeat was last acknowledged or received
	Heard Time `json:"heard,omitempty"` // a packet of any kind arrived at or after this time
	// Answered is when the last acknowledgement came. Waiting is since when data has been queued
	// with none of it acknowledged.
	Answered Time `json:"answered,omitempty"`
	Waiting  Time `json:"waiting,omitempty"`

	InFlight uint32 `json:"in_flight,omitempty"` // bytes sent and not acknowledged
	Unsent   uint32 `json:"unsent,omitempty"`
	Unread   uint32 `json:"unread,omitempty"`
	// Overtaken counts segments that the peer has acknowledged beyond a missing one.
	Overtaken uint32 `json:"overtaken,omitempty"`
	// Backoff counts the timeouts or window probes in a row that got no answer.
	Backoff      uint8 `json:"backoff,omitempty"`
	WorstBackoff uint8 `json:"worst_backoff,omitempty"`
	ZeroWindow   bool  `json:"zero_window,omitempty"` // the peer has no room for Unsent

	MSS uint32 `json:"mss,omitempty"`
	// ReceivedMSS is the kernel's estimate of the size of a full segment from the peer.
	ReceivedMSS uint32        `json:"received_mss,omitempty"`
	RTT         time.Duration `json:"rtt,omitempty"`
	MinRTT      time.Duration `json:"min_rtt,omitempty"`

	Packets *FlowPackets `json:"packets,omitempty"` // nil without eBPF
	Unknown Figures      `json:"unknown,omitempty"` // that this kernel does not report
}

// FlowTotals sums a flow's life.
type FlowTotals struct {
	Acked         uint64 `json:"acked,omitempty"` // bytes
	Received      uint64 `json:"received,omitempty"`
	Segments      uint64 `json:"segments,omitempty"` // sent with data, retransmissions included
	Retransmitted uint64 `json:"retransmitted,omitempty"`
	Spurious      uint64 `json:"spurious,omitempty"` // retransmitted segments that had arrived after all
	Timeouts      uint64 `json:"timeouts,omitempty"`

	// Sending is how long it had data under way, without the time that the peer had no room.
	Sending time.Duration `json:"sending,omitempty"`
	// Limited is the part of Sending in which more data waited for the network to take it.
	// LimitedBytes were acknowledged in that time.
	Limited      time.Duration `json:"limited,omitempty"`
	LimitedBytes uint64        `json:"limited_bytes,omitempty"`
	// Queued is the part of Limited in which its packets lay in a long queue on the way.
	Queued time.Duration `json:"queued,omitempty"`
	// Lossy is the part of Sending in which more than one segment in a hundred was lost, or it was timing out.
	Lossy time.Duration `json:"lossy,omitempty"`
}

// FlowPackets is what eBPF saw of a flow at the NIC's driver, from when the probes were attached.
type FlowPackets struct {
	Sent           uint64 `json:"sent"`
	Offloaded      uint64 `json:"offloaded,omitempty"` // larger than the MTU, for the NIC to cut up
	OffloadedBytes uint64 `json:"offloaded_bytes,omitempty"`
	Largest        uint32 `json:"largest,omitempty"` // bytes
	// LargestPassed is the largest packet known to have been acknowledged at the first attempt.
	LargestPassed uint32        `json:"largest_passed,omitempty"`
	Retransmitted uint64        `json:"retransmitted,omitempty"`
	ZeroWindows   uint32        `json:"zero_windows,omitempty"` // times that this end closed its window
	WorstRTT      time.Duration `json:"worst_rtt,omitempty"`
}

// NetworkLog is a stretch of a host's network history. It leaves out what stays within the host.
type NetworkLog struct {
	From    Time           `json:"from"`
	To      Time           `json:"to"`
	Events  []NetworkEvent `json:"events,omitempty"`
	Traffic []DeviceBytes  `json:"traffic,omitempty"`
	Lost    uint64         `json:"lost,omitempty"` // events over the rate limit
}

// NetworkEventKind says what a NetworkEvent reports.
type NetworkEventKind string

// The kinds of network events.
const (
	NetConnect    NetworkEventKind = "connect"
	NetAccept     NetworkEventKind = "accept"
	NetState      NetworkEventKind = "state" // Detail is the new TCP state
	NetReset      NetworkEventKind = "reset" // Detail is "sent" or "received"
	NetRetransmit NetworkEventKind = "retransmit"
	NetTimeout    NetworkEventKind = "timeout" // Count is the number in a row
	NetZeroWindow NetworkEventKind = "zero-window"
	NetDrop       NetworkEventKind = "drop"    // Detail is the kernel's reason
	NetCounter    NetworkEventKind = "counter" // the error counter named by Detail rose by Count
	NetLink       NetworkEventKind = "link"    // Detail is "up" or "down"
)

// NetworkEvent is something that happened to a flow or, where Local is not valid, to a device or
// the whole host. Without eBPF its time is that of the sample that noticed it.
type NetworkEvent struct {
	At     Time             `json:"at"`
	Kind   NetworkEventKind `json:"kind"`
	Device string           `json:"device,omitempty"`
	Rank   int32            `json:"rank"` // of the flow; NoPeer if there is none
	Local  netip.AddrPort   `json:"local,omitzero"`
	Remote netip.AddrPort   `json:"remote,omitzero"`
	Count  uint64           `json:"count,omitempty"`
	Detail string           `json:"detail,omitempty"`
}

// DeviceBytes is the traffic of a NIC or RDMA port in a span of time. Nearly idle spans are left out.
type DeviceBytes struct {
	Device   string `json:"device"`
	From     Time   `json:"from"`
	To       Time   `json:"to"`
	Sent     uint64 `json:"sent,omitempty"`
	Received uint64 `json:"received,omitempty"`
}

// MayLeadToGuest reports whether the interface is of a kind that joins a container or a virtual machine to a bridge.
func (n *NIC) MayLeadToGuest() bool {
	return n.Kind == "veth" || n.Kind == "tuntap" || n.Kind == "netkit"
}
