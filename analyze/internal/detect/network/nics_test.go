package network_test

import (
	"strings"
	"testing"
	"time"

	"mpitrace/analyze/internal/model/netfault"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/trace"
)

func TestWhichCountersSpeakOfTransmitOffload(t *testing.T) {
	for names, want := range map[string]bool{
		"tx_tso_errors,tx_tcp_seg_failed,tx_err_tso,txq0: tx_tso_err,TxTSOErr,toe_errors,tx_timeout_count,tx_hang,transmit timeouts,tx_csum_offload_errors": true,
		"rx_csum_offload_errors,[3]: rx_csum_offload_errors,rx0_csum_err,RxCsumOffloadErrors,csum_offload_errors,rx_gso_checksum_fail,rx_toe_drops":         false,
		"tx_hwtstamp_timeouts,tx_link_change_err,pktsoutoforder_drop,also_dropped,etoe_crc_errors,tx_ipsec_offload_drop,tx_pfc_storm_timeout,tx_dropped":    false,
	} {
		for name := range strings.SplitSeq(names, ",") {
			if netfault.OfOffload(trace.Counter{Name: name}) != want {
				t.Errorf("%s: want %v", name, want)
			}
		}
	}
}

func TestAReceiveChecksumErrorDoesNotBlameOffload(t *testing.T) {
	w := stuckInBcast(2)
	w.Host(0).Network.NICs[0].Errors = w.risenByOne(0, "rx_csum_offload_errors", time.Second)
	w.want(t, report.UnexplainedStall, "")
	w.sever(0, 1, 50<<20, 64<<10)
	w.want(t, report.NetworkStall, "h2 h1", "unreachable")
}

// stack gives h1's address to the first of some interfaces, each "NAME:KIND:MASTER:PARENT", and returns them by name.
func (w wired) stack(interfaces string) map[string]*trace.NIC {
	n := w.Host(0).Network
	addresses := n.NICs[0].Addresses
	n.NICs = nil
	for text := range strings.FieldsSeq(interfaces) {
		parts := strings.Split(text+"::", ":")
		nic := ethernet(parts[0], "10.0.0.1/24")
		nic.Kind, nic.Master, nic.Parent, nic.Addresses, addresses = parts[1], parts[2], parts[3], addresses, nil
		if strings.HasPrefix(nic.Name, "eth") || nic.Addresses != nil {
			nic.Sent = 1 << 20
		}
		n.NICs = append(n.NICs, nic)
	}
	byName := map[string]*trace.NIC{}
	for i := range n.NICs {
		byName[n.NICs[i].Name] = &n.NICs[i]
	}
	return byName
}

var stackings = map[string]string{
	"bridge over VLAN on bond": "br0:bridge bond0.5:vlan:br0:bond0 bond0:bond eth0:device:bond0 eth1:device:bond0 guest:veth:br0",
	"bond of VLANs":            "bond0:bond a:vlan:bond0:eth0 b:vlan:bond0:eth1 eth0:device eth1:device other:device",
	"macvlan on team":          "mv0:macvlan::team0 team0:team eth0:device:team0 eth1:device:team0",
	"bridge of veths":          "br0:bridge guest:veth:br0 eth0:veth:br0 eth1:veth:br0",
}

func TestAStackIsFollowedDownToItsNICs(t *testing.T) {
	for name, interfaces := range stackings {
		t.Run(name, func(t *testing.T) {
			w := stuckInBcast(2)
			nics := w.stack(interfaces)
			w.sever(0, 1, 500, 64<<10)
			nics["eth1"].Errors = w.risenByOne(0, "tx_tso_errors", time.Second)
			nics["eth0"].Up, nics["eth0"].Changed = false, w.Host(0).Time(time.Second) // the other takes over
			f := w.want(t, report.NetworkStall, "h1", "h1 eth1, during the call: tx_tso_errors rose by 1")
			if got := f.Advice[0].String(); !strings.HasPrefix(got, "ethtool -K eth0 tso off gso off; ethtool -K eth1 tso off gso off ") {
				t.Errorf("the advice is %s", got)
			}
			nics["eth1"].Up, nics["eth1"].Changed = false, w.Host(0).Time(2*time.Second)
			w.want(t, report.NetworkStall, "h1", "at h1 eth1: its link is down", "ip link show eth1")
		})
	}
}

func TestABridgeOverANICWithoutOffloadIsNotBlamedForIt(t *testing.T) {
	w := stuckInBcast(2)
	nic := w.stack("br0:bridge eth0:device:br0")["eth0"]
	w.sever(0, 1, 50<<10, 64<<10)
	w.Host(0).Network.Neighbours = []trace.Neighbour{{Address: w.Host(0).Network.Flows[0].Remote.Addr(), Confirmed: w.Host(0).Time(snapshotAt)}}
	w.want(t, report.NetworkStall, "h1", "at h1 eth0: its TCP segmentation offload is suspected")
	nic.Offloads = nil
	if f := w.want(t, report.NetworkStall, "h2 h1"); strings.Contains(f.Summary.String(), "offload") {
		t.Error(f.Summary)
	}
}

func TestALoopOfInterfacesEnds(t *testing.T) {
	w := stuckInBcast(2)
	w.stack("a:bond:b:a b:bond:a")["b"].Errors = w.risenByOne(0, "tx_tso_errors", time.Second)
	w.sever(0, 1, 500, 64<<10)
	w.want(t, report.NetworkStall, "h1", "tx_tso_errors")
}

func TestWhatAnOldKernelLacksIsNotTakenForZero(t *testing.T) {
	const before410 = trace.SegmentCounts | trace.UnsentBytes | trace.SendingTimes | trace.SpuriousCount | trace.PeerWindow | trace.TimeoutCount

	w := transferring(2) // with no count of segments, all would seem lost
	w.connect(0, 1, trace.FlowTotals{Acked: 1 << 30, Retransmitted: 500}).Unknown = before410
	storytest.WantKinds(t, storytest.ReportOn(t, w.Build(t)))

	w = stuckInBcast(2) // with no count of bytes, nothing of full size would seem to have passed
	w.sever(0, 1, 0, 64<<10)
	w.Host(0).Network.Flows[0].Unknown = before410 | trace.ByteCounts
	w.want(t, report.NetworkStall, "h2 h1", "a connection gets no answer", "the kernel is too old")

	w = transferring(2)
	lossy := trace.FlowTotals{Acked: 1 << 30, Segments: 100_000, Retransmitted: 5000, Timeouts: 3, Sending: 9 * time.Second, Lossy: 9 * time.Second}
	w.connect(0, 1, lossy).Unknown = trace.SpuriousCount | trace.PeerWindow | trace.TimeoutCount
	w.want(t, report.NetworkLoss, "h1 h2", "at least 3 timeouts")
}
