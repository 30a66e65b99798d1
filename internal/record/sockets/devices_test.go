package sockets

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

const second = trace.Time(time.Second)

// madeDriver stands for "ethtool -S" of a NIC, since veth has no error counters.
type madeDriver map[string]uint64

func (d madeDriver) Stats(string) (map[string]uint64, error) { return d, nil }

func TestAnErrorCounterThatRisesByOne(t *testing.T) {
	log := &journal{}
	n := &nic{device: newDevice("eth0", log), isError: map[string]bool{}}
	n.observeDriver(madeDriver{"tx_tso_errors": 41, "rx_crc_errors": 7, "tx_tso_packets": 100, "tx_timeout": 9}, second)
	n.observeDriver(madeDriver{"tx_tso_errors": 42, "rx_crc_errors": 7, "tx_tso_packets": 900, "tx_timeout": 0}, 2*second)

	if got, want := n.describe().Errors, []trace.Counter{{Name: "tx_tso_errors", Rise: 1, Step: 1, Rises: 1, Rose: 2 * second}}; !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	want := trace.NetworkEvent{At: 2 * second, Kind: trace.NetCounter, Device: "eth0", Rank: trace.NoPeer, Count: 1, Detail: "tx_tso_errors"}
	if !log.changed || !slices.Equal(log.log.Events, []trace.NetworkEvent{want}) {
		t.Errorf("got %+v", log)
	}
}

func TestRDMAPortsAreReadFromSysfs(t *testing.T) {
	sysfs := filepath.Join(t.TempDir(), "sys")
	write := func(files map[string]string) {
		for name, text := range files {
			path := filepath.Join(sysfs, "class/infiniband/mlx5_0", name)
			mpitest.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
			mpitest.Must(t, os.WriteFile(path, []byte(text+"\n"), 0o644))
		}
	}
	write(map[string]string{
		"fw_ver": "20.31.1014", "ports/2/state": "1: DOWN",
		"ports/1/state": "4: ACTIVE", "ports/1/rate": "100 Gb/sec (4X EDR)", "ports/1/link_layer": "InfiniBand",
		"ports/1/counters/port_xmit_data": "1000", "ports/1/counters/port_rcv_data": "50",
		"ports/1/counters/symbol_error": "N/A (no PMA)", "ports/1/counters/link_downed": "2",
		"ports/1/hw_counters/local_ack_timeout_err": "10", "ports/1/hw_counters/rx_write_requests": "5",
	})
	d := newDevices(sysfs, &journal{})
	defer d.close()
	d.samplePorts(second)
	write(map[string]string{
		"ports/1/state": "1: DOWN", "ports/1/rate": "10 Gb/sec (4X SDR)", "ports/1/counters/port_xmit_data": "1250",
		"ports/1/counters/link_downed": "3", "ports/1/hw_counters/local_ack_timeout_err": "16", "ports/1/hw_counters/rx_write_requests": "99",
	})
	d.samplePorts(2 * second)

	var state trace.Network
	d.describe(&state)
	want := []trace.RDMAPort{{
		State: "DOWN", LinkLayer: "InfiniBand",
		Device: trace.Device{Name: "mlx5_0:1", Firmware: "20.31.1014", Mbps: 100_000, Changed: 2 * second, Sent: 1000, Errors: []trace.Counter{
			{Name: "link_downed", Rise: 1, Step: 1, Rises: 1, Rose: 2 * second},
			{Name: "local_ack_timeout_err", Rise: 6, Step: 6, Rises: 1, Rose: 2 * second},
		}},
	}, {State: "DOWN", Device: trace.Device{Name: "mlx5_0:2", Firmware: "20.31.1014"}}}
	if !state.Sources.RDMA || !reflect.DeepEqual(state.Ports, want) {
		t.Errorf("got %+v, want %+v", state.Ports, want)
	}
}

func TestAStormOfEventsIsBoundedAndCounted(t *testing.T) {
	j := &journal{}
	for range 10_000 {
		j.add(trace.NetworkEvent{At: second})
	}
	if log := j.take(second); len(log.Events) != eventBurst || log.Lost != 10_000-eventBurst {
		t.Errorf("%d events were kept and %d lost", len(log.Events), log.Lost)
	}
}
