package network_test

import (
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
)

func TestALossyRDMAPath(t *testing.T) {
	bothWays(t, families, func(t *testing.T, f fabric) {
		f.transfers()
		f.ports[0].Carries(f.ports[1], healthyPackets, 40_000, stuckAt)
		f.ports[0].Rises(f.Timeout, 500, time.Second, 20*time.Second)
		f.ports[1].Rises(f.GapSeen, 500, time.Second, 20*time.Second)
		place := "from RDMA port " + f.name(0) + " to " + f.name(1) + ": 2% of the packets are lost"
		if !f.CountsPackets {
			place = "between the RDMA ports"
		}
		finding := f.want(t, report.NetworkLoss, nil, place)
		if storytest.WantAbout(t, "the time lost", finding.SecondsSaved, 19500*time.Millisecond); finding.Severity != report.Warning {
			t.Errorf("it is a %s", finding.Severity)
		}
	})
}

func TestGapsTellTheDirectionOnPortsThatCarryOtherTraffic(t *testing.T) {
	bothWays(t, verbs, func(t *testing.T, f fabric) {
		f.transfers()
		f.ports[0].Sends(healthyPackets, stuckAt)
		f.ports[1].Sends(healthyPackets/2, stuckAt)
		f.ports[0].Rises(f.GapSeen, 500, time.Second, 20*time.Second)
		f.want(t, report.NetworkLoss, nil, "from RDMA port "+f.name(1)+" to "+f.name(0), "10,000 gaps")
	})
}

func TestThePortThatRetriesMostIsTheLossyOne(t *testing.T) {
	bothWays(t, []layout{{tracetest.MLX5, 4, 4}}, func(t *testing.T, f fabric) {
		f.transfers()
		for rank, step := range []uint64{100, 100, 300, 100} {
			f.ports[rank].Rises("packet_seq_err", step, time.Second, 20*time.Second)
		}
		f.want(t, report.NetworkLoss, nil, "at h3 RDMA port mlx5_0:1")
	})
}

func TestAFewRetriesAreHealthy(t *testing.T) {
	bothWays(t, families, func(t *testing.T, f fabric) {
		f.transfers()
		f.ports[0].Rises(f.Timeout, 1, 5*time.Second, 6*time.Second)
		f.ports[0].Rises(f.PeerNotReady, 20, time.Second, 20*time.Second)
		f.ports[1].Rises(f.GapSeen, 2, time.Second, 20*time.Second)
		f.ports[1].Rises("port_xmit_wait", 1<<20, time.Second, stuckAt)
		storytest.WantKinds(t, f.report(t))
	})
}

func TestAReceiverThatIsNeverReady(t *testing.T) {
	bothWays(t, append(verbs[:2:2], layout{tracetest.OmniPath, 2, 2}), func(t *testing.T, f fabric) {
		f.stuckInSend()
		f.ports[0].Rises(f.PeerNotReady, 800, stuckAt+time.Second, endAt)
		f.ports[1].Rises(f.NotReady, 800, stuckAt+time.Second, endAt)
		f.want(t, "receiver-not-ready", []int32{1}, "rank 1, at", "the fabric delivers", "UCX_IB_RX_QUEUE_LEN")
	})
}

func TestAReceiverThatIsOftenNotReady(t *testing.T) {
	bothWays(t, verbs, func(t *testing.T, f fabric) {
		f.transfers()
		f.ports[0].Rises(f.PeerNotReady, 2000, time.Second, 20*time.Second)
		f.want(t, "receiver-not-ready", []int32{1}, "often has no buffer", "once in 25 packets")
	})
}

func TestTheGapsThatRefusalsLeaveAreNoLoss(t *testing.T) {
	bothWays(t, verbs, func(t *testing.T, f fabric) {
		f.transfers()
		f.ports[0].Rises(f.PeerNotReady, 350, time.Second, 20*time.Second)
		f.ports[1].Rises(f.NotReady, 350, time.Second, 20*time.Second)
		f.ports[1].Rises(f.GapSeen, 350, time.Second, 20*time.Second)
		f.want(t, "receiver-not-ready", []int32{1})
	})
}
