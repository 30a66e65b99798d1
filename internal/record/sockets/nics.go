package sockets

import (
	"errors"
	"math"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/safchain/ethtool"
	"github.com/vishvananda/netlink"

	"mpitrace/internal/record/netdev"
	"mpitrace/trace"
)

const (
	maxNICs       = 32
	maxGuestPorts = 8 // of them
	// detailInterval is how often settings are read again. They change only by an administrator's hand.
	detailInterval = trace.Time(30 * time.Second)
)

// offloads pairs the short names of "ethtool -K" with the kernel's.
var offloads = [][2]string{
	{"tso", "tx-tcp-segmentation"}, {"gso", "tx-generic-segmentation"}, {"gro", "rx-gro"}, {"lro", "rx-lro"},
	{"sg", "tx-scatter-gather"}, {"tx", "tx-checksum-ip-generic"}, {"tx", "tx-checksum-ipv4"}, {"rx", "rx-checksum"},
}

type nic struct {
	netdev.Device
	index    int
	details  trace.NIC
	detailed trace.Time
	isError  map[string]bool // by the name of a driver's counter
}

// sampleNICs returns the cost of the reading.
func (d *devices) sampleNICs(now trace.Time) (cost int) {
	var links []netlink.Link
	var err error
	d.unlocked(func() { links, err = d.list() })
	for _, link := range links {
		attrs := link.Attrs()
		n := d.nics[attrs.Name]
		if n == nil && len(d.nics) < maxNICs && d.mayCarryMPI(link, links) {
			n = &nic{Device: netdev.NewDevice(attrs.Name, d.journal), isError: map[string]bool{}}
			d.nics[attrs.Name] = n
		}
		if n == nil {
			continue
		}
		wasUp := n.Up
		n.observeKernel(attrs, now)
		if n.detailed == 0 || now-n.detailed >= detailInterval || n.Up != wasUp {
			read := *n
			d.unlocked(func() {
				read.readDetails(link, links)
				read.readDriver(d.ethtool)
			})
			n.Device, n.details, n.detailed = read.Device, read.details, now
		}
		if d.ethtool != nil && n.Up {
			var stats map[string]uint64
			d.unlocked(func() { stats, _ = d.ethtool.Stats(n.Name) }) // many virtual interfaces have none
			n.observeDriver(stats, now)
			cost += len(stats)
		}
	}
	if d.err = err; errors.Is(err, netlink.ErrDumpInterrupted) {
		d.err = nil
	}
	return cost + linkCost*len(links)
}

func (d *devices) byIndex(index int) *nic {
	for _, n := range d.nics {
		if n.index == index {
			return n
		}
	}
	return nil
}

// mayCarryMPI leaves out loopback, interfaces that are switched off, and the ports that lead from a
// bridge to containers. Where a bridge has no other ports, one of those may be its way out.
func (d *devices) mayCarryMPI(link netlink.Link, all []netlink.Link) bool {
	attrs := link.Attrs()
	if attrs.Flags&(net.FlagUp|net.FlagLoopback) != net.FlagUp {
		return false
	}
	mayLeadToGuest := func(link netlink.Link) bool { return (&trace.NIC{Kind: link.Type()}).MayLeadToGuest() }
	if attrs.MasterIndex == 0 || !mayLeadToGuest(link) {
		return true
	}
	kept := 0
	for _, n := range d.nics {
		if n.details.Master != "" && n.details.MayLeadToGuest() {
			kept++
		}
	}
	return kept < maxGuestPorts && !slices.ContainsFunc(all, func(other netlink.Link) bool {
		return other.Attrs().MasterIndex == attrs.MasterIndex && !mayLeadToGuest(other)
	})
}

// parentIndex returns the interface that a VLAN, macvlan or tunnel runs on, or zero. For a veth the
// kernel gives its peer, and an index in another namespace means nothing here.
func parentIndex(link netlink.Link) int {
	attrs := link.Attrs()
	if attrs.NetNsID >= 0 || link.Type() == "veth" || link.Type() == "netkit" || attrs.ParentIndex == attrs.Index {
		return 0
	}
	if tunnel, ok := link.(*netlink.Vxlan); ok {
		return tunnel.VtepDevIndex
	}
	return attrs.ParentIndex
}

func (n *nic) observeKernel(attrs *netlink.LinkAttrs, now trace.Time) {
	n.index, n.details.MTU, n.details.MaxSegments = attrs.Index, attrs.MTU, attrs.GSOMaxSegs
	s := attrs.Statistics
	if s == nil {
		return
	}
	n.Observe(attrs.Flags&net.FlagRunning != 0, s.TxBytes, s.RxBytes, now)
	for name, value := range map[string]uint64{
		"rx_errors": s.RxErrors, "rx_dropped": s.RxDropped, "rx_crc_errors": s.RxCrcErrors,
		"rx_length_errors": s.RxLengthErrors, "rx_over_errors": s.RxOverErrors, "rx_frame_errors": s.RxFrameErrors,
		"rx_fifo_errors": s.RxFifoErrors, "rx_missed_errors": s.RxMissedErrors,
		"tx_errors": s.TxErrors, "tx_dropped": s.TxDropped, "tx_aborted_errors": s.TxAbortedErrors,
		"tx_carrier_errors": s.TxCarrierErrors, "tx_fifo_errors": s.TxFifoErrors,
	} {
		n.Counters.Observe(name, value, now)
		n.isError[name] = false // a driver's counter of the same name may count otherwise
	}
}

// observeDriver takes in the counters of "ethtool -S".
func (n *nic) observeDriver(stats map[string]uint64, now trace.Time) {
	for name, value := range stats {
		isError, known := n.isError[name]
		if !known {
			isError = netdev.CountsErrors(name)
			n.isError[name] = isError
		}
		if isError {
			n.Counters.Observe(name, value, now)
		}
	}
}

func (n *nic) readDetails(link netlink.Link, all []netlink.Link) {
	n.details.Kind, n.details.Addresses, n.details.Master, n.details.Parent = link.Type(), nil, "", ""
	for _, other := range all {
		switch attrs := other.Attrs(); {
		case attrs.Index == link.Attrs().MasterIndex:
			n.details.Master = attrs.Name
		case attrs.Index == parentIndex(link):
			n.details.Parent = attrs.Name
		}
	}
	addresses, _ := netlink.AddrList(link, netlink.FAMILY_ALL) // an interrupted dump is still of use
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.IPNet.String()); err == nil && !address.IP.IsLinkLocalUnicast() {
			n.details.Addresses = append(n.details.Addresses, prefix)
		}
	}
}

// readDriver leaves empty what the driver does not tell.
func (n *nic) readDriver(tool *ethtool.Ethtool) {
	if tool == nil {
		return
	}
	info, _ := tool.DriverInfo(n.Name)
	n.Driver, n.details.DriverVersion, n.Firmware = info.Driver, info.Version, info.FwVersion
	if mbps, err := tool.CmdGet(&ethtool.EthtoolCmd{}, n.Name); err == nil && mbps != math.MaxUint32 {
		n.Mbps = int64(mbps)
	}
	features, _ := tool.Features(n.Name)
	n.details.Offloads = nil
	for _, names := range offloads {
		if features[names[1]] && !slices.Contains(n.details.Offloads, names[0]) {
			n.details.Offloads = append(n.details.Offloads, names[0])
		}
	}
}
