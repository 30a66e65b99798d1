package trace

import "slices"

// RDMAPort is a port of an InfiniBand, RoCE, Omni-Path, EFA or Slingshot adapter.
type RDMAPort struct {
	Device
	State     string `json:"state"`              // such as "ACTIVE" or "DOWN"
	Physical  string `json:"physical,omitempty"` // such as "LinkUp", "Polling" or "Disabled"
	LinkLayer string `json:"link_layer,omitempty"`
	Width     string `json:"width,omitempty"` // lanes and their speed, such as "4X EDR"
	LID       uint32 `json:"lid,omitempty"`
	NIC       string `json:"nic,omitempty"` // the interface under a RoCE or Slingshot port, which has its MTU

	// Ranks have had the port's adapter open. A library may open adapters that it does not use.
	Ranks []int32 `json:"ranks,omitempty"`
	// Counted has what the port has a readable counter for. Of all else, silence says nothing.
	Counted []CounterMeaning `json:"counted,omitempty"`

	PacketsSent     uint64 `json:"packets_sent,omitempty"`
	PacketsReceived uint64 `json:"packets_received,omitempty"`
	Spoke           Time   `json:"spoke,omitempty"` // something was sent after this time
	// Moved is when it was last seen to have carried payload, of any job: more than retries and chatter.
	Moved Time `json:"moved,omitempty"`
}

// Counts reports whether the port is known to have a counter of that meaning.
func (p *RDMAPort) Counts(meaning CounterMeaning) bool { return slices.Contains(p.Counted, meaning) }

// QueuePair is this host's end of an RDMA connection, or a datagram endpoint. Once it is Closed, it
// stays as it was last seen.
type QueuePair struct {
	Rank   int32  `json:"rank"`
	Port   string `json:"port"` // the Name of an RDMAPort, or only the adapter's until it has a port
	Type   string `json:"type"` // such as "RC", "UD" or "DRIVER"
	Number uint32 `json:"number"`
	// Remote is the Number of the other end, or zero. Numbers are unique only within an adapter.
	Remote uint32 `json:"remote,omitempty"`

	State   string `json:"state"`             // such as "INIT", "RTS" or "ERR"
	Changed Time   `json:"changed,omitempty"` // when State last changed
	// Failed is when it was first seen in an error state. Libraries also close connections that way.
	Failed Time `json:"failed,omitempty"`
	First  Time `json:"first"`
	Last   Time `json:"last"` // when it was last seen
	Closed bool `json:"closed,omitempty"`

	// SendPSN is the furthest packet sequence number that it was to send next, and ReceivePSN is the
	// one that it expects. Both wrap at PSNs.
	SendPSN    uint32 `json:"send_psn,omitempty"`
	ReceivePSN uint32 `json:"receive_psn,omitempty"`
	// Sent and Received are how far the two have advanced since First, last at Spoke and at Heard.
	// Retransmissions advance neither.
	Sent     uint64 `json:"sent,omitempty"`
	Received uint64 `json:"received,omitempty"`
	Spoke    Time   `json:"spoke,omitempty"`
	Heard    Time   `json:"heard,omitempty"`
	// Moved is when a connection last advanced by more than a keepalive.
	Moved Time `json:"moved,omitempty"`
}

// PSNs is how many packet sequence numbers there are.
const PSNs = 1 << 24

// Connected reports whether the queue pair has one peer, and so sequence numbers that mean delivery.
func (q *QueuePair) Connected() bool { return q.Type == "RC" || q.Type == "UC" }

// LockedMemory is what a rank may register for RDMA, and what it did, in bytes.
type LockedMemory struct {
	Rank int32 `json:"rank"`
	// Limit is its soft RLIMIT_MEMLOCK, unless it is Unlimited: by that limit, or by CAP_IPC_LOCK.
	Limit     uint64 `json:"limit,omitempty"`
	Unlimited bool   `json:"unlimited,omitempty"`
	// Hard is the hard limit, up to which a user may raise Limit.
	Hard          uint64 `json:"hard,omitempty"`
	HardUnlimited bool   `json:"hard_unlimited,omitempty"`
	Peak          uint64 `json:"peak,omitempty"` // the most that was seen pinned or locked
}
