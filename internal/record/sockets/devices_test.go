package sockets

import (
	"slices"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"mpitrace/internal/record/netdev"
	"mpitrace/internal/record/rdma"
	"mpitrace/trace"
)

const second = trace.Time(time.Second)

// madeDriver stands for "ethtool -S" of a NIC, since veth has no error counters.
type madeDriver = map[string]uint64

func TestABlockedReadingOfNICsHoldsUpNoOther(t *testing.T) {
	w := &Watcher{now: func() trace.Time { return second }, owners: newOwners(), journal: &netdev.Journal{}}
	w.sockets, w.devices, w.rdma = newSockets(w.owners, w.journal), newDevices(w.journal, &w.mu), rdma.NewWatcher(w.journal)
	defer w.Close()
	asked, answer, read := make(chan struct{}), make(chan struct{}), make(chan bool)
	w.devices.list = func() ([]netlink.Link, error) {
		close(asked)
		<-answer
		return nil, nil
	}
	go func() { read <- w.SampleNICs() }()
	<-asked
	w.Sample()
	w.SampleRDMA(true)
	if w.State().Sources.NIC {
		t.Error("the NICs count as read before they are")
	}
	if close(answer); !<-read || !w.State().Sources.NIC {
		t.Error("the NICs were not read")
	}
}

func TestAnErrorCounterThatRisesByOne(t *testing.T) {
	log := &netdev.Journal{}
	n := &nic{Device: netdev.NewDevice("eth0", log), isError: map[string]bool{}}
	n.observeDriver(madeDriver{"tx_tso_errors": 41, "rx_crc_errors": 7, "tx_tso_packets": 100, "tx_timeout": 9}, second)
	n.observeDriver(madeDriver{"tx_tso_errors": 42, "rx_crc_errors": 7, "tx_tso_packets": 900, "tx_timeout": 0}, 2*second)

	if got, want := n.Describe().Errors, []trace.Counter{{Name: "tx_tso_errors", Rise: 1, Step: 1, Rises: 1, Rose: 2 * second,
		Rising: time.Second, First: second, Spell: 1, Began: second}}; !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	want := trace.NetworkEvent{At: 2 * second, Kind: trace.NetCounter, Device: "eth0", Rank: trace.NoPeer, Count: 1, Detail: "tx_tso_errors"}
	if !log.Changed || !slices.Equal(log.Log.Events, []trace.NetworkEvent{want}) {
		t.Errorf("got %+v", log)
	}
}
