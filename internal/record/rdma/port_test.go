package rdma

import (
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

func wantErrors(t *testing.T, port *trace.RDMAPort, want map[string]uint64) {
	t.Helper()
	got := map[string]uint64{}
	for _, c := range port.Errors {
		got[c.Name] = c.Rise
	}
	if !maps.Equal(got, want) {
		t.Errorf("the errors are %v, want %v", got, want)
	}
}

func wantHidden(t *testing.T, state *trace.Network, why string) {
	t.Helper()
	if !state.UsesRDMA || !strings.Contains(state.Sources.NoQueuePairs, why) {
		t.Errorf("uses RDMA: %v; queue pairs are hidden because %q, want %q", state.UsesRDMA, state.Sources.NoQueuePairs, why)
	}
}

func TestAnInfiniBandPortThatGoesDown(t *testing.T) {
	h := newHost(t)
	dir := h.addAdapter("mlx5_0", mlx5, 0, files{
		"../../fw_ver": "20.31.1014", "../2/state": "1: DOWN", "rate": "100 Gb/sec (4X EDR)", "link_layer": "InfiniBand", "lid": "0x1f",
		"counters/port_xmit_data": 1000, "counters/port_rcv_data": 50, "counters/symbol_error": "N/A (no PMA)", "counters/link_downed": 2,
		"hw_counters/local_ack_timeout_err": 10, "hw_counters/rx_write_requests": 5,
	})
	h.addRank("/dev/null", "/dev/infiniband/uverbs0")
	h.step()
	h.write(dir, files{
		"state": "1: DOWN", "phys_state": "2: Polling", "rate": "10 Gb/sec (4X SDR)", "counters/port_xmit_data": 1250,
		"counters/link_downed": 3, "hw_counters/local_ack_timeout_err": 16, "hw_counters/rx_write_requests": 99,
	})
	h.step()

	rose := func(name string, by uint64) trace.Counter {
		return trace.Counter{
			Name: name, Rise: by, Step: by, Spell: by, SinceMoved: by, Rises: 1, Rising: time.Second, First: second, Began: second, Rose: 2 * second,
		}
	}
	want := []trace.RDMAPort{{
		State: "DOWN", Physical: "Polling", LinkLayer: "InfiniBand", Width: "4X EDR", LID: 31, Ranks: []int32{3}, Spoke: second,
		Counted: []trace.CounterMeaning{trace.AckTimeout, trace.BytesReceived, trace.BytesSent, trace.LinkFlap},
		Device: trace.Device{
			Name: "mlx5_0:1", Driver: mlx5, Firmware: "20.31.1014", Mbps: 100_000, Changed: 2 * second, Sent: 1000,
			Errors: []trace.Counter{rose("link_downed", 1), rose("local_ack_timeout_err", 6)},
		},
	}, {State: "DOWN", Ranks: []int32{3}, Device: trace.Device{Name: "mlx5_0:2", Driver: mlx5, Firmware: "20.31.1014"}}}
	state := h.state()
	if !state.Sources.RDMA || !h.journal.Changed || !reflect.DeepEqual(state.Ports, want) {
		t.Errorf("got %+v, want %+v", state.Ports, want)
	}
	wantHidden(t, state, "DEVX")
}

func TestCountersThatStopWrapOrFail(t *testing.T) {
	h := newHost(t)
	dir := h.addAdapter("mlx4_0", "mlx4_core", 0, files{
		"counters/port_xmit_data": uint64(math.MaxUint32), "counters/port_rcv_data": 1 << 40, "counters/symbol_error": math.MaxUint16,
		"counters/port_xmit_wait": 0, "hw_counters/packet_seq_err": uint64(math.MaxUint32 - 1), "hw_counters/odd_vendor_errors": 0,
	})
	h.step()
	h.write(dir, files{"counters/port_rcv_data": "N/A (no PMA)", "hw_counters/packet_seq_err": 3, "counters/port_xmit_wait": 900})
	if h.step(); h.journal.Changed {
		t.Error("a wrap or congestion called for a snapshot")
	}
	h.write(dir, files{"counters/port_rcv_data": 1<<40 + 5, "hw_counters/packet_seq_err": 5, "hw_counters/odd_vendor_errors": 1})
	h.step()
	port := &h.state().Ports[0]
	wantErrors(t, port, map[string]uint64{"packet_seq_err": 2, "port_xmit_wait": 900, "odd_vendor_errors": 1})
	if port.Received != 20 || port.Counts(trace.BytesSent) || port.Counts(trace.LinkDamage) || !port.Counts(trace.GapReported) {
		t.Errorf("got %+v", port)
	}

	mpitest.Must(t, os.RemoveAll(filepath.Join(h.root, dir)))
	h.step()
	if port := h.state().Ports[0]; port.Up || port.State != "REMOVED" || port.Changed != h.now {
		t.Errorf("got %+v", port)
	}
}

func TestEFA(t *testing.T) {
	for name, folder := range map[string]string{"for the port": "hw_counters/", "for the adapter": "../../hw_counters/"} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			counters := func(n int) files {
				return files{
					folder + "tx_bytes": n << 20, folder + "rx_bytes": n << 21, folder + "tx_pkts": n << 8, folder + "rx_pkts": n << 9,
					folder + "send_bytes": n << 20, folder + "retrans_pkts": n, folder + "unresponsive_remote_events": n,
					"../../hw_counters/create_qp_err": n,
				}
			}
			dir := h.addAdapter("rdmap0s31", efa, 0, counters(1))
			h.addRank("/dev/infiniband/uverbs0")
			h.step()
			h.write(dir, counters(2))
			progress, state := h.step(), h.state()
			port := &state.Ports[0]
			if port.Sent != 1<<20 || port.Received != 1<<21 || port.PacketsSent != 256 || progress.Carried != 1<<21 {
				t.Errorf("got %+v and %+v", port, progress)
			}
			wantErrors(t, port, map[string]uint64{"retrans_pkts": 1, "unresponsive_remote_events": 1})
			wantHidden(t, state, "EFA")
		})
	}
}

func TestOmniPathCountsNoRetriesOfPSM2(t *testing.T) {
	for device, seen := range map[string]bool{"/dev/hfi1_0": false, "/dev/infiniband/uverbs0": true} {
		h := newHost(t)
		counters := func(n int) files {
			return files{
				"counters/port_rcv_errors": n, "counters/port_rcv_data": n, "counters/local_link_integrity_errors": n, "counters/port_xmit_wait": 0,
				"hw_counters/RcTimeOut": n, "hw_counters/SwLinkUp,32": n, "../../hw_counters/TxLinkdownErr": n,
			}
		}
		dir := h.addAdapter("hfi1_0", omniPath, 0, counters(0))
		h.addRank(device)
		h.step()
		h.write(dir, counters(4))
		h.step()
		port := &h.state().Ports[0]
		wantErrors(t, port, map[string]uint64{"port_rcv_errors": 4, "RcTimeOut": 4})
		if port.Counts(trace.AckTimeout) != seen || !port.Counts(trace.LinkDamage) || !slices.Equal(port.Ranks, []int32{3}) {
			t.Errorf("with %s: got %+v", device, port)
		}
		if port.Received != 32 || port.Counts(trace.Congestion) {
			t.Errorf("want 4 flits, and nothing of a counter that stays at zero: got %+v", port)
		}
		if !seen {
			wantHidden(t, h.state(), "PSM2")
		}
	}
}

func TestSlingshot(t *testing.T) {
	h := newHost(t)
	const dir = "sys/class/cxi/cxi0/device"
	h.write(dir, files{
		"port/link": "up", "port/speed": "BS_200G", "net/hsn0/mtu": 9000, "telemetry/pct_spt_timeouts": "7@1700000000.25",
		"telemetry/hni_sts_rx_ok_octets": "0@1700000000.25", "telemetry/atu_cache_missed": "0@1700000000.25",
	})
	h.write("run/cxi/cxi0", files{"connections_cancelled": 0})
	h.addRank("/dev/cxi0")
	h.step()
	h.write(dir+"/telemetry", files{
		"pct_spt_timeouts": "9@1700000001.25", "hni_sts_rx_ok_octets": "5000000@1700000001.25", "atu_cache_missed": "8@1700000001.25",
	})
	h.write("run/cxi/cxi0", files{"connections_cancelled": 1})
	progress, state := h.step(), h.state()
	port := &state.Ports[0]
	if port.Name != "cxi0" || !port.Up || port.Mbps != 200_000 || port.NIC != "hsn0" || progress.Carried != 5_000_000 || h.dumps != 0 {
		t.Errorf("got %+v and %+v", port, progress)
	}
	wantErrors(t, port, map[string]uint64{"pct_spt_timeouts": 2, "connections_cancelled": 1})
	wantHidden(t, state, "Slingshot")

	h.write(dir, files{"port/link": "down"})
	if h.step(); h.state().Ports[0].Up {
		t.Error("the port is still up")
	}
	h.write(dir, files{"port/link": "", "net/hsn0/operstate": "up"})
	if h.step(); !h.state().Ports[0].Up {
		t.Error("the state of its interface did not stand in")
	}
}

func TestSlingshotAt400Gbps(t *testing.T) {
	h := newHost(t)
	const dir = "sys/class/cxi/cxi0/device"
	h.write(dir, files{"port/0/link/state": "up", "port/0/link/speed": "ck400G"})
	h.step()
	if port := h.state().Ports[0]; port.State != active || port.Mbps != 400_000 {
		t.Errorf("got %+v", port)
	}
	h.write(dir, files{"port/0/link/state": "starting"})
	if h.step(); h.state().Ports[0].Up {
		t.Error("the port is still up")
	}
}

func TestAnIncastOnSlingshotIsNoTrouble(t *testing.T) {
	h := newHost(t)
	for _, count := range []string{"0@1700000000.250000000", "900@1700000001.250000000"} {
		h.write("sys/class/cxi/cxi0/device/telemetry", files{"pct_no_trs_nacks": count, "pct_bad_seq_nacks": count, "pct_retry_srb_requests": count})
		h.step()
	}
	if port := h.state().Ports[0]; h.journal.Changed || len(port.Errors) != 3 {
		t.Errorf("want three rises and no snapshot, got %+v", port)
	}
}

func TestTrafficThatIsInBothFoldersCountsOnce(t *testing.T) {
	h := newHost(t)
	counters := func(n int) files {
		return files{"counters/port_xmit_data": n << 10, "counters/port_xmit_packets": n, "hw_counters/tx_bytes": n << 12, "hw_counters/tx_pkts": n}
	}
	dir := h.addAdapter("bnxt_re0", "bnxt_en", 0, counters(0))
	h.step()
	h.write(dir, counters(3))
	h.step()
	if port := h.state().Ports[0]; port.Sent != 3<<12 || port.PacketsSent != 3 {
		t.Errorf("got %+v", port)
	}
}

func TestWhatIsPayloadOnAPort(t *testing.T) {
	for name, test := range map[string]struct {
		rises files
		want  bool
	}{
		"data arrives":                {files{"rcvd_pkts": 5000, "sent_pkts": 80}, true},
		"data arrives despite a loss": {files{"rcvd_pkts": 5000, "duplicate_request": 100, "completer_retry_err": 3}, true},
		"data is acknowledged":        {files{"sent_pkts": 1280, "rcvd_pkts": 20}, true},
		"keepalives":                  {files{"sent_pkts": 6, "rcvd_pkts": 6}, false},
		"nothing is answered":         {files{"sent_pkts": 5000}, false},
		"retries beside chatter":      {files{"sent_pkts": 500, "rcvd_pkts": 4, "completer_retry_err": 4}, false},
		"the peer's retries arrive":   {files{"rcvd_pkts": 500, "duplicate_request": 496, "sent_pkts": 500}, false},
		"sends are refused":           {files{"sent_pkts": 64000, "rcvd_pkts": 500, "rcvd_rnr_err": 500}, false},
		"it refuses sends":            {files{"rcvd_pkts": 64000, "sent_pkts": 500, "send_rnr_err": 500}, false},
	} {
		h, dir := newSoftRoCE(t)
		h.step()
		h.write(dir, test.rises)
		if progress, port := h.step(), h.state().Ports[0]; (progress.Carried > 0) != test.want || (port.Moved != 0) != test.want {
			t.Errorf("%s: got %+v and %+v", name, progress, port)
		}
	}
}

func TestRetriesAreCountedSinceThePortLastMoved(t *testing.T) {
	h, dir := newSoftRoCE(t)
	for i := range 21 {
		h.write(dir, files{"rcvd_pkts": 1000 * i, "completer_retry_err": i})
		h.step()
	}
	for i := range 3 {
		h.write(dir, files{"sent_pkts": i + 1, "completer_retry_err": 21 + i})
		if h.step(); !h.journal.Changed {
			t.Errorf("retry %d of a stall called for no snapshot", i)
		}
	}
	port := h.state().Ports[0]
	if c := port.Errors[0]; c.Rise != 23 || c.SinceMoved != 3 || port.Moved != 21*second || port.Heard != 20*second || port.Spoke != 23*second {
		t.Errorf("got %+v", port)
	}
	if port.Driver != softRoCE || port.NIC != "d0" || port.PacketsReceived != 20_000 || port.Counts(trace.BytesReceived) {
		t.Errorf("got %+v", port)
	}
}

func TestOnlyAMappedAdapterIsTheRanks(t *testing.T) {
	h := newHost(t)
	h.addAdapter("rxe0", "", 0, files{"hw_counters/rcvd_pkts": 0})
	other := h.addAdapter("rxe1", "", 1, files{"hw_counters/rcvd_pkts": 0})
	h.addRank("/dev/infiniband/uverbs0", "/dev/infiniband/uverbs1")
	h.write("proc/100", files{"maps": "7f0000000000-7f0000001000 rw-s 00000000 00:05 412 /dev/infiniband/uverbs0"})
	h.step()
	h.write(other, files{"hw_counters/rcvd_pkts": 90_000})
	if progress, ports := h.step(), h.state().Ports; progress.Carried != 0 || len(ports[0].Ranks) != 1 || len(ports[1].Ranks) != 0 {
		t.Errorf("got %+v and %+v", progress, ports)
	}
}

func TestRDMAIsNoticedWithoutSysfs(t *testing.T) {
	h := newHost(t)
	h.write("dev/infiniband", files{"uverbs0": ""})
	h.addRank("/dev/infiniband/uverbs0")
	h.step()
	wantHidden(t, h.state(), "listed none")
}

func TestLockedMemory(t *testing.T) {
	for users, unlimited := range map[string]bool{"0 0 4294967295": true, "0 1000 1": false} {
		h, _ := newSoftRoCE(t)
		h.write("proc/100", files{"uid_map": users, "status": "VmPin:\t 2048 kB\nCapEff:\t0000000000004000"})
		h.step()
		want := []trace.LockedMemory{{Rank: 3, Limit: 65536, Unlimited: unlimited, HardUnlimited: true, Peak: 2 << 20}}
		if got := h.state().Locked; !slices.Equal(got, want) {
			t.Errorf("with CAP_IPC_LOCK and the users %q: got %+v", users, got)
		}
	}
}
