package network_test

import (
	"slices"
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

// cluster has hosts on mlx5 with hidden queue pairs, and no setting that chooses a port.
func cluster(hosts int) fabric {
	f := newFabric(layout{tracetest.MLX5, hosts, hosts}, true)
	for r := range f.All {
		r.Setenv("UCX_NET_DEVICES", "all")
	}
	return f
}

func (f fabric) stuckInAllreduce() {
	f.Quiet = endAt - stuckAt
	for r := range f.All {
		r.Compute(stuckAt).Allreduce(1 << 20).At("step solve.c:9").Hang()
	}
}

func wantHosts(t *testing.T, f report.Finding, hosts ...string) {
	t.Helper()
	if !slices.Equal(f.Hosts, hosts) {
		t.Errorf("the hosts are %v, want %v", f.Hosts, hosts)
	}
}

func TestTheOnlyDeafPortIsNamedAndNotItsVictims(t *testing.T) {
	f := cluster(8)
	f.stuckInAllreduce()
	f.retries(1)
	f.retries(6)
	for r := range f.All {
		if r.ID != 4 { // as from the file system's pings
			f.ports[r.ID].State().Heard = r.Host.Time(endAt - time.Second)
		}
	}
	wantHosts(t, f.want(t, report.NetworkStall, nil, "at h5 RDMA port", "received nothing for 10s", "without h5"), "h5")
}

func TestTheDamagedPortIsNamedAndNotItsVictims(t *testing.T) {
	f := cluster(8)
	f.stuckInAllreduce()
	f.retries(1)
	f.ports[4].Rises("port_rcv_errors", 3, stuckAt+time.Second, endAt)
	wantHosts(t, f.want(t, report.NetworkStall, nil, "at h5 RDMA port", "port_rcv_errors rose"), "h5")
}

func TestTwoPortsThatRetryNeedNotBeEachOthersPeers(t *testing.T) {
	f := cluster(8)
	f.stuckInAllreduce()
	f.retries(1)
	f.retries(6)
	f.want(t, report.NetworkStall, nil, "h2 mlx5_0:1 and h7 mlx5_0:1 to an unknown peer", "mpitrace preflight")
}

func TestADeadPortIsFoundOnHostsWithTwoRails(t *testing.T) {
	f := cluster(3)
	f.Quiet = endAt - stuckAt
	var second []tracetest.Port
	for r := range f.All {
		second = append(second, r.Host.AddPort(tracetest.MLX5))
	}
	for i, port := range second {
		port.Carries(second[(i+1)%3], healthyPackets, 0, stuckAt)
	}
	var receives []*tracetest.Call
	for _, rank := range []int{0, 1} {
		f.Rank(rank).Compute(stuckAt).Send(2, 0, 1<<20).Hang()
		receives = append(receives, f.Rank(2).Irecv(rank, 0, 1<<20))
		second[rank].Rises(f.Timeout, 1, stuckAt+time.Second, endAt-time.Second)
	}
	f.Rank(2).Compute(stuckAt).Wait(receives...).Hang()
	wantHosts(t, f.want(t, report.NetworkStall, nil, "at h3 RDMA port mlx5_1:1"), "h3")
}

func TestASparePortThatIsDownExplainsNoStall(t *testing.T) {
	for devices, down := range map[string]time.Duration{"all": stuckAt + time.Second, "mlx5_0:1,mlx5_1:1": 0, "^mlx5_2:1,mlx5_1:1": 0} {
		f := cluster(2)
		f.stuckInSend()
		spare := f.Host(0).AddPort(tracetest.MLX5)
		if spare.GoesDown(down); down == 0 {
			spare.State().Changed = 0
		}
		for r := range f.All {
			r.Setenv("UCX_NET_DEVICES", devices)
		}
		f.want(t, report.UnexplainedStall, nil, "UCX before 1.14")
	}
}

func TestLossOnAStoragePortIsNotTheJobs(t *testing.T) {
	f := cluster(2)
	f.transfers()
	storage := f.Host(0).AddPort(tracetest.MLX5)
	storage.State().LinkLayer, storage.State().Mbps = "Ethernet", 25_000
	storage.Sends(healthyPackets, stuckAt)
	storage.Rises("packet_seq_err", 500, time.Second, 20*time.Second)
	storytest.WantKinds(t, f.report(t))
}

func TestAStragglerBesideAnotherJobsLossStaysAStraggler(t *testing.T) {
	f := cluster(4)
	for range 30 {
		f.Rank(0).Compute(900 * time.Millisecond)
		for r := range f.All {
			r.Compute(100 * time.Millisecond).Allreduce(8).At("step solve.c:9")
		}
	}
	f.Finalize()
	f.ports[2].Rises("packet_seq_err", 500, time.Second, 25*time.Second)
	f.ports[2].Rises(f.PeerNotReady, 500, time.Second, 25*time.Second)
	f.ports[3].Rises(f.Timeout, 500, time.Second, 25*time.Second)
	storytest.WantKinds(t, f.report(t), report.Straggler)
}

func TestRetriesThatBeginLongAfterTheStallAreAnotherJobs(t *testing.T) {
	const end = stuckAt + 3*time.Minute
	f := cluster(2)
	f.stuckInSend()
	f.Quiet = end - stuckAt
	f.ports[0].Carries(f.ports[1], healthyPackets, 0, end)
	f.ports[0].Rises(f.Timeout, 1, end-8*time.Second, end)
	f.ports[0].Rises(f.GaveUp, 1, end, end)
	f.want(t, report.UnexplainedStall, nil, "another job")
}

func TestLinkErrorsThatTheJobLivedWithExplainNoStall(t *testing.T) {
	f := cluster(2)
	f.stuckInSend()
	f.ports[0].Rises("symbol_error", 1, time.Second, endAt)
	f.want(t, report.UnexplainedStall, nil, "symbol_error rose")
}

func TestAJobThatIsEndedDuringADeadPath(t *testing.T) {
	for _, signal := range []string{"SIGTERM", "SIGKILL"} {
		f := cluster(2)
		f.stuckInSend()
		f.retries(0)
		for r := range f.All {
			r.End(trace.End{Kind: trace.Signaled, Signal: signal, At: r.Host.Time(endAt)})
		}
		f.want(t, report.NetworkStall, nil, "from RDMA port "+f.name(0))
	}
}

func TestALossyPortIsNamedThoughOthersWaitForItsRank(t *testing.T) {
	f := cluster(8)
	for range 30 {
		f.Rank(4).Send(5, 0, 1<<20).Takes(900 * time.Millisecond)
		f.Rank(5).Recv(4, 0, 1<<20).Takes(900 * time.Millisecond)
		for r := range f.All {
			r.Compute(100 * time.Millisecond).Allreduce(8)
		}
	}
	f.Finalize()
	f.ports[4].Rises("packet_seq_err", 500, time.Second, 25*time.Second)
	wantHosts(t, f.want(t, report.NetworkLoss, nil, "at h5 RDMA port"), "h5")
}

func TestRareTimeoutsCostTimeOnlyIfTheyAreLong(t *testing.T) {
	for adapter, kinds := range map[tracetest.Adapter][]report.Kind{tracetest.EFA: nil, tracetest.MLX5: {report.NetworkLoss}} {
		f := newFabric(layout{adapter, 4, 4}, true)
		f.transfers()
		f.ports[0].Rises(f.Timeout, 2, time.Second, 25*time.Second)
		storytest.WantKinds(t, f.report(t), kinds...)
	}
}
