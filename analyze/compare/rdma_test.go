package compare

import (
	"net/netip"
	"testing"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

// overSoftRoCE gives each host two ports that count only packets, and the first of them the traffic.
func overSoftRoCE(job *tracetest.Job) {
	for i := range 2 {
		n := &trace.Network{Sources: trace.NetworkSources{Sockets: true, RDMA: true}, UsesRDMA: true}
		for _, name := range []string{"rxe0:1", "rxe1:1"} {
			n.Ports = append(n.Ports, trace.RDMAPort{
				Device: trace.Device{Name: name, Driver: "rxe", Mbps: 10_000, Up: true}, Ranks: []int32{int32(i)},
				Counted: []trace.CounterMeaning{trace.PacketsSent, trace.AckTimeout},
			})
		}
		n.Ports[0].PacketsSent = 1 << 20
		job.Host(i).Network = n
	}
}

func TestRDMAFactsThatSeparateTheModes(t *testing.T) {
	for phrase, slow := range map[string]func(*trace.Network){
		"rails: rxe0:1 in the fast runs; rxe1:1 in the slow ones": func(n *trace.Network) { n.Ports[0].PacketsSent, n.Ports[1].PacketsSent = 3, 1<<20 },
		"RDMA ports: 10 Gb/s in the fast runs; 2.5 Gb/s in":       func(n *trace.Network) { n.Ports[0].Mbps = 2500 },
		"RDMA retries: few or none in the fast runs; many in":     func(n *trace.Network) { n.Ports[0].Errors = []trace.Counter{{Name: "completer_retry_err", Rise: 40}} },
		"transport: RDMA in the fast runs; TCP between hosts in": func(n *trace.Network) {
			n.Ports[0].PacketsSent = 0
			n.NICs = []trace.NIC{{Device: trace.Device{Name: "eth0"}, Addresses: []netip.Prefix{netip.MustParsePrefix("10.0.0.1/24")}}}
			n.Flows = []trace.Flow{{
				Local: netip.MustParseAddrPort("10.0.0.1:2000"), Remote: netip.MustParseAddrPort("10.0.0.2:2000"), FlowTotals: trace.FlowTotals{Acked: 1 << 30},
			}}
		},
	} {
		t.Run(phrase, func(t *testing.T) {
			wantFinding(t, compared(t, lottery(9, everyThird, func(i int, job *tracetest.Job) {
				if overSoftRoCE(job); everyThird(i) {
					slow(job.Host(0).Network)
					slow(job.Host(1).Network)
				}
			})...), report.Bimodal, phrase)
		})
	}
}

func TestOneRecoveredTimeoutIsNoFact(t *testing.T) {
	var c retryCount
	c.add(&trace.RDMAPort{Device: trace.Device{Errors: []trace.Counter{{Name: "local_ack_timeout_err", Rise: 1}}}})
	if c.String() != "few or none" {
		t.Errorf("got %q", c.String())
	}
}

func TestRanksOfOneHostOnDifferentPorts(t *testing.T) {
	job := tracetest.New(2)
	job.Host(0).Network = &trace.Network{Sources: trace.NetworkSources{Sockets: true}, UsesRDMA: true}
	for r := range job.All {
		name := []string{"rxe0:1", "rxe1:1"}[r.ID]
		r.Setenv("UCX_NET_DEVICES", name)
		r.Host.Network.Ports = append(r.Host.Network.Ports, trace.RDMAPort{Device: trace.Device{Name: name}, Ranks: []int32{0, 1}, PacketsSent: 1 << 20})
	}
	c := circumstancesOf(job.Finalize().Build(t), 1)
	if ports, transport := c.fact(portsFact), c.fact(transportFact); ports != "rxe0:1 (rank 0), rxe1:1 (rank 1)" || transport != "RDMA" {
		t.Errorf("got %q over %q", ports, transport)
	}
}
