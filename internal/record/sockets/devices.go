package sockets

import (
	"cmp"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"github.com/safchain/ethtool"
	"github.com/vishvananda/netlink"

	"mpitrace/internal/record/netdev"
	"mpitrace/trace"
)

// linkCost is that of listing an interface, in the items of a pace.
const linkCost = 50

// devices follows the host's NICs and TCP error counters.
type devices struct {
	lock    sync.Locker // the watcher's
	list    func() ([]netlink.Link, error)
	journal *netdev.Journal
	ethtool *ethtool.Ethtool // nil if it could not be opened
	err     error            // of the last attempt to list the NICs
	sampled trace.Time
	pace    netdev.Pace

	nics  map[string]*nic
	shown []*nic // those of them that the last whole reading had, by name
	host  *netdev.Counters
}

func newDevices(journal *netdev.Journal, lock sync.Locker) *devices {
	d := &devices{
		lock: lock, list: netlink.LinkList, journal: journal, host: netdev.NewCounters("", journal),
		nics: map[string]*nic{}, err: errors.New("not read yet"),
	}
	d.ethtool, _ = ethtool.NewEthtool() // the NICs then lack their driver's details
	return d
}

func (d *devices) close() {
	if d.ethtool != nil {
		d.ethtool.Close()
	}
}

// unlocked lets the watcher's other methods run during a call that may block.
func (d *devices) unlocked(call func()) {
	d.lock.Unlock()
	defer d.lock.Lock()
	call()
}

func (d *devices) sample(now trace.Time) (read bool) {
	if !d.pace.Due() || d.sampled != 0 && now-d.sampled < netdev.Interval {
		return false
	}
	d.sampled = now
	d.sampleTCP(now)
	d.pace.Spend(d.sampleNICs(now))
	d.shown = slices.SortedFunc(maps.Values(d.nics), func(a, b *nic) int { return cmp.Compare(a.Name, b.Name) })
	return true
}

func (d *devices) sampleTCP(now trace.Time) {
	self, err := procfs.Self()
	if err != nil {
		return
	}
	if snmp, err := self.Snmp(); err == nil && snmp.Tcp.InCsumErrors != nil {
		d.host.Observe("TcpInCsumErrors", uint64(*snmp.Tcp.InCsumErrors), now)
	}
}

func (d *devices) describe(state *trace.Network) {
	state.Sources.NIC = d.err == nil
	state.Errors = d.host.List()
	for _, n := range d.shown {
		described := n.details
		described.Device = n.Describe()
		state.NICs = append(state.NICs, described)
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
