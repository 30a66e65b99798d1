package trace

import (
	"net/netip"
	"slices"
	"time"
)

// Preflight is what "mpitrace preflight" knows of its launch. One host tells for all.
type Preflight struct {
	Launcher string        `json:"launcher"`          // its program's name
	Origin   string        `json:"origin"`            // the host where it ran
	Program  string        `json:"program,omitempty"` // of the launch line, which was not run
	Took     time.Duration `json:"took"`
	// Incomplete says that the launcher did not start all ranks, and Absent on which hosts, as far as is known.
	Incomplete bool     `json:"incomplete,omitempty"`
	Absent     []string `json:"absent,omitempty"`
	// Unreached has the hosts on which no probe ran, not even through the launcher's remote shell.
	Unreached []UnreachedHost `json:"unreached,omitempty"`
}

// Preflight returns nil unless the job is a test of hosts.
func (j *Job) Preflight() *Preflight {
	i := slices.IndexFunc(j.Hosts, func(h *Host) bool { return h.Preflight != nil })
	if i < 0 || j.HasRanks() {
		return nil
	}
	return j.Hosts[i].Preflight
}

// UnreachedHost is a host that never reported.
type UnreachedHost struct {
	Name string `json:"name"`
	Why  string `json:"why,omitempty"` // such as what the remote shell said
}

// HostTest is what one host found in a preflight.
type HostTest struct {
	// Limits has soft limits by their names in limits.conf. Like the host's Setups and the next two
	// fields, it is empty unless the launcher started the probe.
	Limits     map[string]string `json:"limits,omitempty"`
	LibrarySum string            `json:"library_sum,omitempty"` // a checksum of the MPI library's file
	Lacks      []string          `json:"lacks,omitempty"`       // the program, or libraries that it needs

	Rails []RailAddress `json:"rails,omitempty"`
	Tests []PathTest    `json:"tests,omitempty"` // in which it was the sender
	// Silent says that it stopped answering before the end.
	Silent bool `json:"silent,omitempty"`
}

// RailAddress is a host's place on a network that it shares with others.
type RailAddress struct {
	Rail    string     `json:"rail"` // mostly a subnet
	Address netip.Addr `json:"address"`
}

// PathTest is one TCP connection that sent messages of growing sizes, each after the answer to the last.
type PathTest struct {
	Rail string         `json:"rail"`
	To   netip.AddrPort `json:"to"`
	// Again marks the repeat of a doubtful test, and Alone one beside which no other ran.
	Again bool `json:"again,omitempty"`
	Alone bool `json:"alone,omitempty"`

	// Unopened says why the connection did not open, and NoARP that its peer did not answer ARP either.
	Unopened string `json:"unopened,omitempty"`
	NoARP    bool   `json:"no_arp,omitempty"`
	MSS      uint32 `json:"mss,omitempty"`
	// Ahead is how far the peer's wall clock is ahead at least, in nanoseconds. It may be negative.
	Ahead int64 `json:"ahead,omitempty"`

	Small     Stage `json:"small,omitzero"`
	FullSize  Stage `json:"full_size,omitzero"` // one segment
	Offloaded Stage `json:"offloaded,omitzero"` // as much as one offloaded packet holds
	Bulk      Stage `json:"bulk,omitzero"`
}

// Stage is the messages of one size in a PathTest.
type Stage struct {
	Size uint32 `json:"size"`
	Sent uint32 `json:"sent"`
	Lost uint32 `json:"lost,omitempty"` // messages of which some segment had to be sent again
	// Dead says that TCP timed out on the last message again and again.
	Dead bool `json:"dead,omitempty"`

	Fastest time.Duration `json:"fastest,omitempty"` // from sending a message to its answer
	Took    time.Duration `json:"took"`
	// Sending is the part of Took in which data was under way, and the peer had room for more.
	Sending time.Duration `json:"sending,omitempty"`
}

// Stages returns the stages in the order in which they ran.
func (t *PathTest) Stages() []*Stage { return []*Stage{&t.Small, &t.FullSize, &t.Offloaded, &t.Bulk} }

// Dead reports whether the connection never opened, or stopped delivering.
func (t *PathTest) Dead() bool {
	return t.Unopened != "" || t.Small.Dead || t.FullSize.Dead || t.Offloaded.Dead || t.Bulk.Dead
}

// Lost counts the messages that were hit by loss, of those that are too small to overflow a queue.
func (t *PathTest) Lost() (lost, sent int) {
	return int(t.Small.Lost) + int(t.FullSize.Lost) + int(t.Offloaded.Lost), int(t.Small.Sent) + int(t.FullSize.Sent) + int(t.Offloaded.Sent)
}

// Rate is what the path carries at least, in bytes a second, or zero if that is unknown. It is that
// of the fastest message, since a busy host can only slow one down.
func (t *PathTest) Rate() float64 {
	if t.Bulk.Fastest <= 0 {
		return 0
	}
	return float64(t.Bulk.Size) / t.Bulk.Fastest.Seconds()
}

// HeldBack reports whether the network set the Rate, and not a sender or receiver that lacked CPU.
func (t *PathTest) HeldBack() bool { return t.Rate() > 0 && t.Bulk.Sending >= t.Bulk.Took/2 }

func (v validator) preflight(h *Host) {
	v.network(h.Preflight)
	v.network(h.Probe)
}

// NICWith returns the host's interface that has an address, or nil.
func (h *Host) NICWith(address netip.Addr) *NIC {
	for i := 0; h.Network != nil && i < len(h.Network.NICs); i++ {
		nic := &h.Network.NICs[i]
		if slices.ContainsFunc(nic.Addresses, func(p netip.Prefix) bool { return p.Addr() == address }) {
			return nic
		}
	}
	return nil
}

// Rate is the speed of the link in bytes a second, or zero if it is unknown.
func (d *Device) Rate() float64 { return float64(d.Mbps) * 1e6 / 8 }
