package network_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/textreport"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

// In these stories the ranks work until stuckAt, and the snapshot or the end is at endAt.
const (
	stuckAt, endAt = 30 * time.Second, 40 * time.Second
	healthyPackets = 1_000_000
)

// fabric is a story of ranks with a port each, which have talked in a ring.
type fabric struct {
	*tracetest.Job
	tracetest.Adapter
	ports  []tracetest.Port
	hidden bool
}

type layout struct {
	adapter      tracetest.Adapter
	ranks, hosts int
}

var (
	oneHost  = layout{tracetest.SoftRoCE, 2, 1}
	twoHosts = layout{tracetest.MLX5, 2, 2}
	verbs    = []layout{oneHost, twoHosts}
	families = []layout{oneHost, twoHosts, {tracetest.EFA, 2, 2}, {tracetest.OmniPath, 2, 2}, {tracetest.Slingshot, 2, 2}}
)

// bothWays runs a story with the queue pairs listed, and with them hidden.
func bothWays(t *testing.T, layouts []layout, tell func(*testing.T, fabric)) {
	t.Helper()
	for _, l := range layouts {
		for _, hidden := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/hidden=%v", l.adapter.Driver, hidden), func(t *testing.T) { tell(t, newFabric(l, hidden)) })
		}
	}
}

func newFabric(l layout, hidden bool) fabric {
	f := fabric{Job: tracetest.New(l.ranks).OnHosts(l.hosts), Adapter: l.adapter, hidden: hidden}
	for r := range f.All {
		port := r.Host.AddPort(l.adapter)
		f.ports = append(f.ports, port)
		r.Setup.Transport.Layer = trace.LayerUCX
		r.Setenv("UCX_NET_DEVICES", port.State().Name)
		r.Setenv("UCX_TLS", "rc,ud,self")
	}
	for i, port := range f.ports {
		next := (i + 1) % l.ranks
		port.Carries(f.ports[next], healthyPackets, 0, stuckAt)
		if !hidden && (next > 0 || l.ranks > 2) {
			port.Connect(i, uint32(100+i), uint32(200+i))
			f.ports[next].Connect(next, uint32(200+i), uint32(100+i))
		}
	}
	return f
}

func (f fabric) name(rank int) string {
	return f.Rank(rank).Host.Name + " " + f.ports[rank].State().Name
}

func (f fabric) stuckInSend() {
	f.Quiet = endAt - stuckAt
	f.Rank(0).Compute(stuckAt).Send(1, 7, 1<<20).At("exchange halo.c:12").Hang()
	f.Rank(1).Compute(stuckAt).Recv(0, 7, 1<<20).At("exchange halo.c:14").Hang()
}

func (f fabric) transfers() {
	for r := range f.All {
		r.Allreduce(1 << 30).At("exchange halo.c:20").Takes(stuckAt)
	}
	f.Finalize()
}

// retries has a rank's port send into the void from the start of the stuck calls.
func (f fabric) retries(rank int) {
	f.ports[rank].Rises(f.Timeout, 1, stuckAt+time.Second, endAt-time.Second)
	f.ports[rank].Sends(900, endAt-time.Second)
}

// aborts ends a rank as UCX does, with some last lines of output.
func (f fabric) aborts(rank int, output ...string) {
	f.Rank(rank).Kill("SIGABRT")
	f.Run = &trace.Run{Program: "mpirun", Status: 134, End: 1, Outputs: []trace.Output{{Job: f.ID, Text: []byte(strings.Join(output, "\n"))}}}
}

func (f fabric) report(t *testing.T) *report.Report {
	t.Helper()
	r := storytest.ReportOn(t, f.Build(t))
	r.Findings = slices.DeleteFunc(r.Findings, func(f report.Finding) bool { return f.Kind == report.ConfigMismatch && f.Severity == report.Note })
	var text strings.Builder
	if err := textreport.Verdict(&text, r); err != nil {
		t.Fatal(err)
	}
	t.Log("\n" + text.String())
	return r
}

func (f fabric) want(t *testing.T, kind report.Kind, culprits []int32, phrases ...string) report.Finding {
	t.Helper()
	finding := storytest.WantKinds(t, f.report(t), kind)
	storytest.WantBlame(t, finding, culprits, phrases...)
	return finding
}

func TestADeadRDMAPath(t *testing.T) {
	bothWays(t, families, func(t *testing.T, f fabric) {
		f.stuckInSend()
		f.retries(0)
		pairs := "queue pair 100 on"
		if f.hidden {
			pairs = "hidden"
		}
		finding := f.want(t, report.NetworkStall, nil, "from RDMA port "+f.name(0)+" to "+f.name(1), "get no answer", f.Timeout+" rose by 9", "(rank 0)", pairs)
		if !strings.Contains(finding.UserSite, "halo.c") || finding.Hosts[0] != "h1" {
			t.Errorf("the line is %q and the hosts are %v", finding.UserSite, finding.Hosts)
		}
	})
}

// UCX sets up connections by datagrams, which it sends again by itself.
func TestADeadPathIsToldOfAJobThatWasEndedBeforeItStalled(t *testing.T) {
	bothWays(t, verbs, func(t *testing.T, f fabric) {
		f.stuckInSend()
		f.retries(0)
		f.StallAfter, f.Run = time.Minute, &trace.Run{Program: "mpirun", Signal: "SIGTERM", Status: 1, End: 1}
		for r := range f.All {
			r.Host.Network.RDMAMoved = r.Host.Time(stuckAt + time.Second)
			r.End(trace.End{Kind: trace.Signaled, Signal: "SIGTERM", At: r.Host.Time(endAt)})
		}
		f.want(t, report.NetworkStall, nil, "get no answer")
	})
}

func TestRetriesWithinOneLateReading(t *testing.T) {
	for span, kind := range map[time.Duration]report.Kind{time.Second: report.UnexplainedStall, 3 * time.Second: report.NetworkStall} {
		f := newFabric(twoHosts, true)
		f.stuckInSend()
		f.ports[0].Rises(f.Timeout, 5, stuckAt+3*time.Second, stuckAt+3*time.Second)
		c := &f.ports[0].State().Errors[0]
		c.Began = c.Rose - trace.Time(span)
		f.want(t, kind, nil)
	}
}

func TestAPathThatIsDeadFromTheStart(t *testing.T) {
	bothWays(t, verbs, func(t *testing.T, f fabric) {
		f.stuckInSend()
		f.ports[0].Sends(12, endAt-time.Second)
		pairs := "hidden"
		for r := range f.All {
			h := r.Host
			for i := range h.Network.QueuePairs {
				h.Network.QueuePairs[i].State, h.Network.QueuePairs[i].Remote = "INIT", 0
				pairs = "RC queue pair 100 on " + f.ports[0].State().Name + " is still INIT"
			}
		}
		f.want(t, report.NetworkStall, nil, "from RDMA port "+f.name(0)+" to "+f.name(1), "packets get no answer", "received nothing for up to 10s", pairs, "for the other end")
	})
}

func TestDatagramsThatArriveAndAreIgnoredAreNoFaultOfTheFabric(t *testing.T) {
	bothWays(t, verbs, func(t *testing.T, f fabric) {
		f.stuckInSend()
		f.ports[0].Sends(12, endAt-time.Second)
		f.ports[1].State().Heard = f.Rank(1).Host.Time(endAt - time.Second)
		f.want(t, report.UnexplainedStall, nil)
	})
}

func TestRanksWithAPortEachStillUseSharedMemory(t *testing.T) {
	f := newFabric(oneHost, true)
	f.stuckInSend()
	for r := range f.All {
		r.Setenv("UCX_TLS", "all")
		f.ports[r.ID].Sends(healthyPackets, stuckAt)
	}
	f.retries(0)
	f.want(t, report.UnexplainedStall, nil, "whether they talk through it can't be seen")
}

func TestRetriesTowardARankThatWasKilledInAHang(t *testing.T) {
	bothWays(t, verbs, func(t *testing.T, f fabric) {
		f.stuckInSend()
		f.ports[0].Rises(f.Timeout, 1, stuckAt+3*time.Second, endAt)
		f.aborts(0, retriesExceeded)
		f.Rank(1).End(trace.End{Kind: trace.Signaled, Signal: "SIGKILL", At: f.Rank(1).Host.Time(stuckAt + time.Second)})
		f.want(t, report.UnexplainedStall, nil, "a peer that is gone")
	})
}

func TestLostAnswersAreNotBlamedOnThePortThatRetries(t *testing.T) {
	bothWays(t, verbs, func(t *testing.T, f fabric) {
		f.stuckInSend()
		f.ports[1].Rises(f.Timeout, 1, stuckAt+time.Second, endAt-time.Second)
		f.ports[1].Carries(f.ports[0], 9, 0, stuckAt)
		f.ports[0].Sends(9, endAt-time.Second)
		f.want(t, report.NetworkStall, nil, "from RDMA port "+f.name(0)+" to "+f.name(1))
	})
}

func TestAPathThatIsDeadBothWaysNamesBothEnds(t *testing.T) {
	bothWays(t, verbs, func(t *testing.T, f fabric) {
		f.stuckInSend()
		f.retries(0)
		f.retries(1)
		f.want(t, report.NetworkStall, nil, "between the RDMA ports "+f.name(0)+" and "+f.name(1))
	})
}

func TestDuplicatesTellWhoseAnswersAreLost(t *testing.T) {
	bothWays(t, verbs, func(t *testing.T, f fabric) {
		f.stuckInSend()
		f.retries(0)
		f.retries(1)
		f.ports[1].Rises("duplicate_request", 1, stuckAt+time.Second, stuckAt+5*time.Second)
		f.ports[1].State().Heard = f.Rank(1).Host.Time(stuckAt + 4*time.Second)
		f.want(t, report.NetworkStall, nil, "from RDMA port "+f.name(1)+" to "+f.name(0), "its answers are lost")
	})
}

// UCX may say nothing, and wait for ever.
func TestRetriesThatRanOutBeforeTheWait(t *testing.T) {
	bothWays(t, verbs, func(t *testing.T, f fabric) {
		f.Quiet = time.Minute
		f.Rank(0).Compute(stuckAt).Send(1, 7, 8)
		f.Rank(0).Compute(10*time.Second).Recv(1, 8, 8).Hang()
		f.Rank(1).Compute(endAt).Recv(0, 7, 8).Hang()
		f.ports[0].Rises(f.GaveUp, 1, stuckAt+time.Second, stuckAt+time.Second)
		f.want(t, report.NetworkStall, nil, "their retries ran out", f.GaveUp+" rose by 1")
	})
}

func TestTimeoutsAreNoLossWhereAllPacketsArrived(t *testing.T) {
	bothWays(t, verbs, func(t *testing.T, f fabric) {
		f.transfers()
		f.ports[0].Rises(f.Timeout, 100, time.Second, 20*time.Second)
		storytest.WantKinds(t, f.report(t))
	})
}

func TestThePortThatAllRetryTowardIsTheSuspect(t *testing.T) {
	bothWays(t, []layout{{tracetest.MLX5, 4, 4}}, func(t *testing.T, f fabric) {
		f.Quiet = endAt - stuckAt
		var receives []*tracetest.Call
		for _, rank := range []int{0, 1, 3} {
			f.Rank(rank).Compute(stuckAt).Send(2, 0, 1<<20).Hang()
			receives = append(receives, f.Rank(2).Irecv(rank, 0, 1<<20))
			f.retries(rank)
		}
		f.Rank(2).Compute(stuckAt).Wait(receives...).Hang()
		if hosts := f.want(t, report.NetworkStall, nil, "at h3 RDMA port mlx5_0:1").Hosts; !slices.Equal(hosts, []string{"h3"}) {
			t.Errorf("the hosts are %v", hosts)
		}
	})
}

func TestAnRDMAPortThatGoesDown(t *testing.T) {
	commands := map[string]string{"rxe": "ibv_devinfo -d rxe1", "mlx5_core": "ibv_devinfo -d mlx5_0 -i 1", "efa": "fi_info", "hfi1": "opainfo", "cxi": "cxi_stat -d cxi0"}
	bothWays(t, families, func(t *testing.T, f fabric) {
		f.stuckInSend()
		f.retries(0)
		f.ports[1].GoesDown(stuckAt)
		f.want(t, report.NetworkStall, nil, "RDMA port "+f.ports[1].State().Name+": it is down", "from ACTIVE to DOWN 10s ago", commands[f.Driver])
	})
}

func TestLinkErrorsThatGoOn(t *testing.T) {
	bothWays(t, []layout{{tracetest.OmniPath, 2, 2}}, func(t *testing.T, f fabric) {
		f.stuckInSend()
		f.ports[1].Rises("port_rcv_errors", 40, stuckAt, endAt)
		f.want(t, report.NetworkStall, nil, "at h2 RDMA port hfi1_0:1: its link errors are rising")
	})
}

func TestErrorsThatWereRecoveredFromExplainNoStall(t *testing.T) {
	bothWays(t, families, func(t *testing.T, f fabric) {
		f.stuckInSend()
		for _, name := range []string{f.Timeout, f.PeerNotReady, "symbol_error"} {
			f.ports[0].Rises(name, 1, endAt-time.Second, endAt-time.Second)
		}
		f.ports[0].Rises("port_xmit_wait", 5000, stuckAt, endAt)
		f.want(t, report.UnexplainedStall, nil, f.Timeout+" rose by 1", "can't be seen")
	})
}

func TestAnotherJobsRetriesExplainNoStall(t *testing.T) {
	bothWays(t, verbs, func(t *testing.T, f fabric) {
		f.stuckInSend()
		f.ports[0].Carries(f.ports[1], healthyPackets, 0, endAt)
		f.ports[0].Rises(f.Timeout, 3, time.Second, endAt)
		f.ports[0].Rises(f.GaveUp, 1, time.Second, endAt)
		f.want(t, report.UnexplainedStall, nil, "another job")
	})
}

func TestADeadlockBesideNoisyPortsStaysADeadlock(t *testing.T) {
	bothWays(t, families, func(t *testing.T, f fabric) {
		f.Quiet = endAt - stuckAt
		for r := range f.All {
			r.Compute(stuckAt).Recv(1-r.ID, 0, 8).Hang()
			f.ports[r.ID].Rises(f.Timeout, 500, time.Second, endAt)
			f.ports[r.ID].Rises(f.GaveUp, 1, stuckAt, endAt)
		}
		storytest.WantKinds(t, f.report(t), report.Deadlock)
	})
}

func TestRanksThatShareAPortOfOneHostAreNotStoppedByIt(t *testing.T) {
	job := tracetest.New(2)
	f := fabric{Job: job, Adapter: tracetest.MLX5, ports: []tracetest.Port{job.Host(0).AddPort(tracetest.MLX5)}}
	f.stuckInSend()
	f.retries(0)
	f.want(t, report.UnexplainedStall, nil, "whether they talk through it can't be seen")
}

func TestWhatCannotBeSeenIsNotRuledOut(t *testing.T) {
	for phrase, blind := range map[string]func(*trace.Network){
		"no port can be seen there":        func(n *trace.Network) { n.Ports = nil },
		"the retries of MPI can't be seen": func(n *trace.Network) { n.Ports[0].Counted = nil },
		"own RDMA traffic can't be seen":   func(*trace.Network) {},
	} {
		f := newFabric(twoHosts, true)
		f.stuckInSend()
		blind(f.Host(0).Network)
		f.want(t, report.UnexplainedStall, nil, phrase, "the fabric may still be at fault")
	}
}

func TestTheFabricIsTheCauseOfAnAbort(t *testing.T) {
	bothWays(t, families, func(t *testing.T, f fabric) {
		f.stuckInSend()
		f.retries(0)
		f.ports[0].Rises(f.GaveUp, 1, endAt, endAt)
		f.aborts(0)
		f.want(t, report.NetworkStall, nil, "from RDMA port "+f.name(0), "ended rank 0 in MPI_Send", "halo.c:12")
	})
}

func TestAQueuePairInErrorIsTheCauseOfAnAbort(t *testing.T) {
	f := newFabric(twoHosts, false)
	f.stuckInSend()
	q := &f.Host(0).Network.QueuePairs[0]
	q.State, q.Failed = "ERR", f.Host(0).Time(endAt-time.Second)
	f.aborts(0)
	f.want(t, report.NetworkStall, nil, "a connection has failed", "went into error 1s ago")

	f.aborts(0, "ib_mlx5_log.c:171  Remote access on mlx5_0:1/IB (synd 0x13 vend 0x88)")
	f.want(t, report.RankExited, []int32{0})
}

func TestTheLibrarysWordsAreEnough(t *testing.T) {
	for line, kind := range map[string]report.Kind{
		"[h1:77:0:77] ib_mlx5_log.c:171  Transport retry count exceeded on mlx5_0:1/IB (synd 0x15)":          report.NetworkStall,
		"[h1:77:0:77] rc_verbs_iface.c:130  send completion with error: transport retry counter exceeded":    report.NetworkStall,
		"UCX  ERROR ep 0x7f: error 'Endpoint timeout' on rc_verbs/mlx5_0:1 will not be handled":              report.NetworkStall,
		"error polling LP CQ with status RETRY EXCEEDED ERROR status number 12":                              report.NetworkStall,
		"[h1:mpi_rank_0][handle_cqe] Got completion with error 12, vendor code=0x81, dest rank=1":            report.NetworkStall,
		"OFI poll failed (ofi_events.c:1069:MPIDI_OFI_handle_cq_error:Input/output error - UNDELIVERABLE)":   report.NetworkStall,
		"UCX  ERROR   ibv_create_ah(dlid=49152 sl=0 port=1) on mlx5_0 failed: Connection timed out":          report.NetworkStall,
		"libfabric: Unresponsive receiver (connection previously established)":                               report.NetworkStall,
		"error polling LP CQ with status RECEIVER NOT READY RETRY EXCEEDED ERROR status number 13":           "receiver-not-ready",
		"[h1:77:0:77] ib_mlx5_log.c:171  Receive-no-ready retry count exceeded on mlx5_0:1/RoCE (synd 0x16)": "receiver-not-ready",
	} {
		f := newFabric(twoHosts, true)
		f.stuckInSend()
		f.aborts(0, line, "==== backtrace (tid: 77) ====")
		f.want(t, kind, nil, "the library said that", "the only clue")
	}
}

const retriesExceeded = "Transport retry count exceeded on mlx5_0:1/IB"

func TestRetriesTowardADeadPeerAreNotTheFabricsFault(t *testing.T) {
	for _, before := range []time.Duration{time.Second, 9 * time.Second} {
		bothWays(t, verbs, func(t *testing.T, f fabric) {
			for r := range f.All {
				r.Compute(stuckAt).Allreduce(8)
			}
			f.Rank(0).Send(1, 7, 1<<20).Hang()
			f.Rank(1).Recv(0, 7, 1<<20).Hang()
			f.Quiet = before
			f.ports[0].Rises(f.Timeout, 7, stuckAt+time.Second, stuckAt+before)
			f.ports[0].Rises(f.GaveUp, 1, stuckAt+before, stuckAt+before)
			f.aborts(0, retriesExceeded)
			f.Rank(1).End(trace.End{Kind: trace.Signaled, Signal: "SIGKILL", At: f.Rank(1).Host.Time(stuckAt + 10*time.Millisecond)})
			f.want(t, report.RankExited, []int32{1})
		})
	}
}

func TestACrashBesideRetriesIsACrash(t *testing.T) {
	bothWays(t, verbs, func(t *testing.T, f fabric) {
		f.stuckInSend()
		f.retries(0)
		f.Rank(0).Kill("SIGSEGV")
		f.want(t, report.RankExited, []int32{0})
	})
}

func TestOfTwoPortsThatAreDownTheDisabledOneIsNamed(t *testing.T) {
	f := newFabric(oneHost, true)
	f.stuckInSend()
	f.retries(0)
	f.ports[0].GoesDown(stuckAt)
	f.ports[1].GoesDown(stuckAt)
	f.ports[1].State().Physical = "Disabled"
	f.want(t, report.NetworkStall, nil, "RDMA port rxe1:1: it is down", "and is disabled", "ibv_devinfo -d rxe1")
}
