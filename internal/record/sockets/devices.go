package sockets

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/prometheus/procfs"
	"github.com/safchain/ethtool"
	"github.com/vishvananda/netlink"

	"mpitrace/trace"
)

const (
	// deviceInterval is the least time between readings: under a second, so that every other pulse has one.
	deviceInterval = trace.Time(800 * time.Millisecond)
	// minLoggedBytes in one reading are more than the chatter of an idle host.
	minLoggedBytes = 64 << 10
	// Costs in the items of a pace. A counter of an RDMA port may take a command to the firmware.
	portFileCost, linkCost = 50, 50
)

// devices follows the host's NICs, RDMA ports and TCP error counters.
type devices struct {
	sysfs   string
	journal *journal
	ethtool *ethtool.Ethtool // nil if it could not be opened
	err     error            // of the last attempt to list the NICs
	sampled trace.Time
	pace    pace

	nics  map[string]*nic
	ports map[string]*port
	host  *counters
}

func newDevices(sysfs string, journal *journal) *devices {
	d := &devices{
		sysfs: sysfs, journal: journal, host: newCounters("", journal),
		nics: map[string]*nic{}, ports: map[string]*port{},
	}
	d.ethtool, _ = ethtool.NewEthtool() // the NICs then lack their driver's details
	return d
}

func (d *devices) close() {
	if d.ethtool != nil {
		d.ethtool.Close()
	}
}

func (d *devices) sample(now trace.Time) {
	if !d.pace.due() || d.sampled != 0 && now-d.sampled < deviceInterval {
		return
	}
	d.sampled = now
	d.sampleTCP(now)
	d.pace.spend(d.sampleNICs(now) + d.samplePorts(now))
}

func (d *devices) sampleTCP(now trace.Time) {
	self, err := procfs.Self()
	if err != nil {
		return
	}
	if snmp, err := self.Snmp(); err == nil && snmp.Tcp.InCsumErrors != nil {
		d.host.observe("TcpInCsumErrors", uint64(*snmp.Tcp.InCsumErrors), now)
	}
}

func (d *devices) describe(state *trace.Network) {
	state.Sources.NIC, state.Sources.RDMA = d.err == nil, len(d.ports) > 0
	state.Errors = d.host.list()
	for _, name := range slices.Sorted(maps.Keys(d.nics)) {
		n := d.nics[name]
		described := n.details
		described.Device = n.describe()
		state.NICs = append(state.NICs, described)
	}
	for _, name := range slices.Sorted(maps.Keys(d.ports)) {
		p := d.ports[name]
		state.Ports = append(state.Ports, trace.RDMAPort{Device: p.describe(), State: p.state, LinkLayer: p.linkLayer})
	}
	state.Neighbours = neighbours(state.Flows, state.At)
}

// neighbours returns what the kernel knows of the peers that do not answer.
func neighbours(flows []trace.Flow, now trace.Time) []trace.Neighbour {
	silent := map[netip.Addr]bool{}
	for i := range flows {
		if f := &flows[i]; f.Backoff > 0 || f.Connecting {
			silent[f.Remote.Addr()] = true
		}
	}
	if len(silent) == 0 {
		return nil
	}
	const tick = trace.Time(10 * time.Millisecond)
	table, _ := netlink.NeighList(0, netlink.FAMILY_ALL) // an interrupted dump is still of use
	var list []trace.Neighbour
	for _, entry := range table {
		address, _ := netip.AddrFromSlice(entry.IP)
		if address = address.Unmap(); !silent[address] {
			continue
		}
		neighbour := trace.Neighbour{Address: address, Failed: entry.State&(netlink.NUD_FAILED|netlink.NUD_INCOMPLETE) != 0}
		if entry.State&(netlink.NUD_PERMANENT|netlink.NUD_NOARP) == 0 {
			neighbour.Confirmed = max(now-trace.Time(entry.Confirmed)*tick, 0)
		}
		list = append(list, neighbour)
	}
	return list
}

// device follows what NICs and RDMA ports have in common.
type device struct {
	trace.Device
	errors         *counters
	journal        *journal
	sampled        trace.Time
	sent, received uint64 // the kernel's counts at the last reading
}

func newDevice(name string, journal *journal) device {
	return device{Device: trace.Device{Name: name}, errors: newCounters(name, journal), journal: journal}
}

func (d *device) observe(up bool, sent, received uint64, now trace.Time) {
	if d.sampled != 0 {
		d.observeLink(up, now)
		d.observeTraffic(sent-min(sent, d.sent), received-min(received, d.received), now)
	}
	d.Up, d.sent, d.received, d.sampled = up, sent, received, now
}

func (d *device) observeLink(up bool, now trace.Time) {
	if up == d.Up {
		return
	}
	d.Changed, d.journal.changed = now, true
	event := trace.NetworkEvent{At: now, Kind: trace.NetLink, Device: d.Name, Rank: trace.NoPeer, Detail: "down"}
	if up {
		event.Detail = "up"
	}
	d.journal.add(event)
}

func (d *device) observeTraffic(sent, received uint64, now trace.Time) {
	d.Sent += sent
	d.Received += received
	if received > 0 {
		d.Heard = d.sampled
	}
	span := time.Duration(now - d.sampled)
	const saturation = 0.6 // of the nominal rate, which framing and gaps between messages keep out of reach
	if d.Mbps > 0 && float64(max(sent, received))*8 >= saturation*float64(d.Mbps)*1e6*span.Seconds() {
		d.Saturated += span
	}
	if sent+received >= minLoggedBytes {
		d.journal.log.Traffic = append(d.journal.log.Traffic,
			trace.DeviceBytes{Device: d.Name, From: d.sampled, To: now, Sent: sent, Received: received})
	}
}

func (d *device) describe() trace.Device {
	described := d.Device
	described.Errors = d.errors.list()
	return described
}
