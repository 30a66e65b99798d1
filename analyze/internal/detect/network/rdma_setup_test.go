package network_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

const lowMemlock report.Kind = "low-memlock"

// withAndWithoutQueuePairs plays a story whose ranks' queue pairs are listed, and again with them hidden.
func withAndWithoutQueuePairs(t *testing.T, story func() wired, check func(*testing.T, wired)) {
	t.Helper()
	for _, listed := range []bool{true, false} {
		t.Run(fmt.Sprint("listed=", listed), func(t *testing.T) {
			w := story()
			for r := range w.All {
				if n := r.Host.Network; listed && n.UsesRDMA {
					n.Sources.QueuePairs = true
					n.QueuePairs = append(n.QueuePairs, trace.QueuePair{
						Rank: int32(r.ID), Port: n.Ports[0].Name, Type: "RC", State: "RTS", Number: uint32(20 + r.ID), Remote: uint32(20 + r.ID ^ 1),
					})
				}
			}
			check(t, w)
		})
	}
}

func wantNoSetupFault(t *testing.T, w wired) {
	t.Helper()
	for _, f := range storytest.ReportOn(t, w.Build(t)).Findings {
		if slices.Contains([]report.Kind{report.SlowLink, report.RailImbalance, report.SlowTransport, lowMemlock}, f.Kind) {
			t.Errorf("got %+v", f)
		}
	}
}

func (w wired) setenv(name, value string) {
	for r := range w.All {
		r.Setenv(name, value)
	}
}

// onSoftRoCE has two ranks of one host exchange large messages, each through its own port.
func onSoftRoCE(ports int) wired {
	w := wired{tracetest.New(2), 1}
	n := &trace.Network{Sources: trace.NetworkSources{Sockets: true, NIC: true, RDMA: true}, UsesRDMA: true}
	for i := range ports {
		n.Ports = append(n.Ports, trace.RDMAPort{
			Device: trace.Device{Name: fmt.Sprintf("rxe%d:1", i), Driver: "rxe", Mbps: 10_000, Up: true}, State: "ACTIVE", LinkLayer: "Ethernet", Ranks: []int32{0, 1},
		})
	}
	w.Host(0).Network = n
	for r := range w.All {
		r.Setup.Transport.Layer = trace.LayerUCX
		r.Setenv("UCX_TLS", "rc_v,ud_v,self")
		r.Setenv("UCX_NET_DEVICES", n.Ports[r.ID].Name)
		n.Ports[r.ID].PacketsSent, n.Ports[r.ID].PacketsReceived = 1<<20, 1<<20
		r.Sendrecv(1-r.ID, 1-r.ID, 0, 1<<30).Takes(10 * time.Second)
	}
	w.Finalize()
	return w
}

func TestAnIdlePortWhereOnlyPacketsAreCounted(t *testing.T) {
	withAndWithoutQueuePairs(t, func() wired { return onSoftRoCE(2) }, wantNoSetupFault)
	withAndWithoutQueuePairs(t, func() wired { return onSoftRoCE(4) }, func(t *testing.T, w wired) {
		w.want(t, report.RailImbalance, "h1", "rxe2:1 is idle while rxe0:1 carries", "UCX_NET_DEVICES=rxe0:1,rxe2:1", "UCX_MAX_RNDV_RAILS=2", "each have their own")
	})
}

func TestPortsThatAreNoIdleRail(t *testing.T) {
	for name, change := range map[string]func(wired){
		"the ranks use shared memory": func(w wired) { w.setenv("UCX_TLS", "rc,sm") },
		"excluded":                    func(w wired) { w.setenv("UCX_NET_DEVICES", "^rxe2:1") },
		"another fabric":              func(w wired) { w.Host(0).Network.Ports[2].LinkLayer = "InfiniBand" },
		"slower":                      func(w wired) { w.Host(0).Network.Ports[2].Mbps = 1000 },
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutQueuePairs(t, func() wired { w := onSoftRoCE(3); change(w); return w }, wantNoSetupFault)
		})
	}
}

func TestAPortBelowAnotherOfItsHost(t *testing.T) {
	story := func() wired {
		w := onSoftRoCE(2)
		w.Host(0).Network.Ports[1].Mbps = 2500
		return w
	}
	withAndWithoutQueuePairs(t, story, func(t *testing.T, w wired) {
		w.want(t, report.SlowLink, "h1", "rxe1:1: it runs at 2.5 Gb/s, and h1 rxe0:1 at 10 Gb/s", "UCX_NET_DEVICES=rxe0:1")
	})
}

func TestAPortOneGenerationBelowItsPeers(t *testing.T) {
	with := func(firmware string) func() wired {
		return func() wired {
			w := transferring(3)
			ports := w.overRDMA()
			for _, p := range ports {
				p.Mbps, p.Width, p.Firmware = 56_000, "4X FDR", "2.42"
			}
			ports[2].Mbps, ports[2].Width, ports[2].Firmware = 40_000, "4X QDR", firmware
			return w
		}
	}
	withAndWithoutQueuePairs(t, with("2.42"), func(t *testing.T, w wired) { w.want(t, report.SlowLink, "h3", "40 Gb/s (4X QDR)", "56 Gb/s (4X FDR)") })
	withAndWithoutQueuePairs(t, with("2.9"), wantNoSetupFault)
}

func TestASlowerSecondFabricIsNoFault(t *testing.T) {
	withAndWithoutQueuePairs(t, func() wired {
		w := transferring(3)
		for i, p := range w.overRDMA() {
			storage := &w.Host(i).Network.Ports[1]
			*storage = *p
			storage.Name, storage.Mbps = "mlx5_1:1", 25_000
		}
		return w
	}, wantNoSetupFault)
}

// fallenBack moves its data over TCP, beside an active port on each host.
func fallenBack() wired {
	w := transferring(2)
	for _, p := range w.overRDMA() {
		p.Sent = 0
	}
	w.connect(0, 1, trace.FlowTotals{Acked: 1 << 30, Segments: 1 << 20, Sending: 9 * time.Second})
	return w
}

func TestAFallBackToTCPIsGivenItsReason(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(wired)
		hosts   string
		phrases []string
	}{
		"none":       {func(wired) {}, "h1 h2", []string{"built without RDMA", "--mca pml ucx"}},
		"transports": {func(w wired) { w.setenv("UCX_TLS", "tcp,sm") }, "h1 h2", []string{"UCX_TLS=tcp,sm leaves RDMA out", "without UCX_TLS"}},
		"devices":    {func(w wired) { w.setenv("UCX_NET_DEVICES", "eth0") }, "h1 h2", []string{"UCX_NET_DEVICES=eth0 leaves", "UCX_NET_DEVICES=mlx5_0:1"}},
		"layer":      {func(w wired) { w.setenv("OMPI_MCA_pml", "ob1") }, "h1 h2", []string{"OMPI_MCA_pml=ob1 leaves", "--mca pml ucx"}},
		"provider": {func(w wired) {
			w.setenv("FI_PROVIDER", "tcp")
			for r := range w.All {
				r.Setup.Library, r.Setup.Transport.Layer = "MPICH", trace.LayerOFI
			}
		}, "h1 h2", []string{"FI_PROVIDER=tcp leaves", "FI_PROVIDER=verbs"}},
		"no port": {func(w wired) { w.Host(1).Network.Ports, w.Host(1).Network.UsesRDMA = nil, false }, "h2", []string{"no active RDMA port on h2"}},
		"memlock": {func(w wired) { w.Host(1).Network.Locked = []trace.LockedMemory{{Rank: 1, Limit: 64 << 10}} }, "h2", []string{"only 64 KiB", "ulimit -l"}},
		"IPoIB": {func(w wired) {
			for i := range 2 {
				n := w.Host(i).Network
				n.NICs[0].Driver, n.NICs[0].Sent, n.Ports[0].Sent = "ib_ipoib", 1<<30, 1<<30+1<<25
			}
		}, "h1 h2", []string{"IP over InfiniBand"}},
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutQueuePairs(t, func() wired { w := fallenBack(); c.change(w); return w }, func(t *testing.T, w wired) {
				if f := w.want(t, report.SlowTransport, c.hosts, c.phrases...); f.Severity != report.Warning {
					t.Errorf("want a warning: %+v", f)
				}
			})
		})
	}
}

func TestTCPBesideRDMAInUseIsNoFallBack(t *testing.T) {
	withAndWithoutQueuePairs(t, func() wired {
		w := fallenBack()
		w.Host(0).Network.Ports[0].Sent, w.Host(1).Network.Ports[0].Received = 1<<30, 1<<30
		return w
	}, wantNoSetupFault)
}

func TestAFallBackThatCostsLittleIsANote(t *testing.T) {
	w := fallenBack()
	w.Host(0).Network.Flows[0].Sending = 50 * time.Millisecond
	if f := w.want(t, report.SlowTransport, "h1 h2"); f.Severity != report.Note {
		t.Errorf("want a note: %+v", f)
	}
}

// failingInInit has rank 1 exit within MPI_Init, after some output.
func failingInInit(limit trace.LockedMemory, output string) wired {
	w := newWired(2)
	w.overRDMA()
	limit.Rank = 1
	w.Host(0).Network.Locked, w.Host(1).Network.Locked = []trace.LockedMemory{{Unlimited: true}}, []trace.LockedMemory{limit}
	w.Rank(0).Init.Hang()
	w.Rank(1).Init.Hang()
	w.Rank(1).Exit(1)
	w.Run = &trace.Run{Status: 1, Outputs: []trace.Output{{Job: w.ID, Text: trace.Private(output)}}}
	return w
}

func TestMemlockIsTheCauseWhereTheLibrarySaysSo(t *testing.T) {
	for _, said := range []string{
		"UCX  ERROR ibv_create_cq(cqe=4096) failed: Cannot allocate memory : Please set max locked memory (ulimit -l) to 'unlimited'",
		"UCX  ERROR ibv_reg_mr(address=0x1000, length=65536, access=0xf) failed: Cannot allocate memory",
		"memlock limits are set too low.", "Unable to register MR: Cannot allocate memory", "Cannot register vbuf region", "cannot create cq",
	} {
		withAndWithoutQueuePairs(t, func() wired { return failingInInit(trace.LockedMemory{Limit: 64 << 10}, said+"\n") }, func(t *testing.T, w wired) {
			f := storytest.WantKinds(t, storytest.ReportOn(t, w.Build(t)), lowMemlock)
			storytest.WantBlame(t, f, []int32{1}, "rank 1 failed in MPI_Init", "h2 may lock only 64 KiB", "no limit on h1", "PropagateResourceLimitsExcept")
		})
		wantNoSetupFault(t, failingInInit(trace.LockedMemory{Unlimited: true}, said+"\n"))
	}
}

func TestMemlockIsOnlyASuspectWithoutTheLibrarysWord(t *testing.T) {
	w := failingInInit(trace.LockedMemory{Limit: 64 << 10}, "")
	f := storytest.WantKinds(t, storytest.ReportOn(t, w.Build(t)), report.RankExited, lowMemlock)
	storytest.WantBlame(t, f, []int32{1}, "a suspect: rank 1 may lock only 64 KiB")
}

func TestALibraryThatGotPastMemlockFailsOfTheFabric(t *testing.T) {
	w := failingInInit(trace.LockedMemory{Limit: 64 << 10}, "Please set max locked memory\nTransport retry count exceeded on mlx5_0:1\n")
	storytest.WantKinds(t, storytest.ReportOn(t, w.Build(t)), report.NetworkStall, lowMemlock)
}

func TestMemlockInAJobThatCompleted(t *testing.T) {
	with := func(limit uint64, usesRDMA bool) wired {
		w := transferring(2)
		w.overRDMA()
		w.Host(0).Network.Locked, w.Host(0).Network.UsesRDMA = []trace.LockedMemory{{Limit: limit, Peak: 7 << 20}}, usesRDMA
		return w
	}
	if f := with(8<<20, true).want(t, lowMemlock, "h1", "8 MiB, of which rank 0 was seen to use 7 MiB"); f.Severity != report.Note {
		t.Errorf("want a note: %+v", f)
	}
	wantNoSetupFault(t, with(8<<20, false))
	wantNoSetupFault(t, with(32<<30, true))
}

func TestAHangInInitWithLittleLockedMemory(t *testing.T) {
	with := func(limit trace.LockedMemory, output string) func() wired {
		return func() wired {
			w := newWired(2)
			w.overRDMA()
			w.Host(0).Network.Locked = []trace.LockedMemory{limit}
			w.Rank(0).Init.Hang()
			w.Rank(1).Init.Hang()
			w.Run = &trace.Run{Outputs: []trace.Output{{Job: w.ID, Text: trace.Private(output)}}}
			return w
		}
	}
	withAndWithoutQueuePairs(t, with(trace.LockedMemory{Limit: 64 << 10, Hard: 64 << 10}, "Please set max locked memory\n"), func(t *testing.T, w wired) {
		w.want(t, lowMemlock, "h1", "The library says so", "Only root can raise the hard limit of 64 KiB")
	})
	withAndWithoutQueuePairs(t, with(trace.LockedMemory{Limit: 64 << 10, HardUnlimited: true}, ""), func(t *testing.T, w wired) {
		w.want(t, lowMemlock, "h1", "not certain", "ulimit -H -l")
	})
	withAndWithoutQueuePairs(t, with(trace.LockedMemory{Unlimited: true}, ""), wantNoSetupFault)
}
