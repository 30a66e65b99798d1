package rdma_test

import (
	"slices"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

var fabricKinds = []string{
	"network-stall", "network-loss", "receiver-not-ready", "slow-link", "rail-imbalance", "slow-transport", "low-memlock", "config-mismatch",
}

// Rank 0 has the port rxe0 and rank 1 has rxe1, and neither is root. One boot serves all scenes.
func TestSoftRoCE(t *testing.T) {
	guest := mpitest.NewGuest(t)
	guest.AddRail(t, 0)
	for _, c := range []struct {
		name string
		play func(scene)
	}{
		{"long transfer and deadlock", longTransferAndDeadlock},
		{"dead path", deadPath},
		{"dead from the start", deadFromTheStart},
		{"address unanswered", addressUnanswered},
		{"retries run out", retriesRunOut},
		{"loss", loss},
		{"port down", portDown},
		{"receiver not ready", receiverNotReady},
		{"memlock", lowMemlock},
		{"TCP", fallBackToTCP},
		{"idle rail", idleRail}, // last, since its second rail stays
	} {
		t.Run(c.name, func(t *testing.T) { c.play(scene{t, guest}) })
	}
	t.Log(guest.Run(t).Stdout)
}

// One message takes well over --stall-after on a slow link with a long delay, and no sequence number
// moves meanwhile. The deadlock that follows is not the fabric's.
func longTransferAndDeadlock(s scene) {
	job := s.add(s.traffic("deadlock 3500000 1"), "shape rxe0 rate 4mbit delay 20ms", endOn("deadlock"))
	s.play()
	s.judge(job, func(t *testing.T, r *mpitest.Report) {
		r.WantNone(t, fabricKinds...).WantFirst(t, "deadlock").WantCulprits(t, 0, 1)
	})
	_, connected, _ := strings.Cut(job.Output(s), "ranks are connected")
	during, _, done := strings.Cut(connected, "done in")
	if !done || strings.Contains(during, "Cause:") {
		s.Error("the transfer was taken for a stall")
	}
	pairs := networkOf(s.T, job.Trace()).QueuePairs
	for rank, port := range []string{"rxe0:1", "rxe1:1"} {
		if !slices.ContainsFunc(pairs, func(q trace.QueuePair) bool { return q.Connected() && int(q.Rank) == rank && q.Port == port }) {
			s.Errorf("rank %d has no connection on %s in %+v", rank, port, pairs)
		}
	}
}

func fabricStoppedIt(phrases ...string) func(*testing.T, *mpitest.Report) {
	return func(t *testing.T, r *mpitest.Report) {
		r.WantNone(t, "config-mismatch", "deadlock").WantFirst(t, "network-stall").WantCulprits(t).WantText(t, phrases...)
	}
}

// Soft RoCE takes UCX's default count of retries to mean for ever.
func deadPath(s scene) {
	job := s.add(s.traffic("exchange 65536 10"), "shape rxe0 loss 100%", endOn("network-stall"))
	s.play()
	s.judge(job, fabricStoppedIt("rxe0:1"))
}

// UCX connects through datagrams, whose retries no counter has, and aborts when they run out. The
// launcher may end the other rank before that one has left, so the wording of the end varies.
func deadFromTheStart(s scene) {
	s.guest.AsRoot(mpitest.RDMA("shape rxe0 loss 100%"))
	job := s.guest.Add(s.traffic("exchange 1 1").With("UCX_UD_TIMEOUT=8s"), 0)
	s.guest.AsRoot(mpitest.RDMA("heal"))
	s.play()
	s.judge(job, fabricStoppedIt("rxe0:1", "rxe1:1"))
}

// MPI_Init fails before any packet of RDMA is sent, so only the library's words tell.
func addressUnanswered(s scene) {
	s.guest.AsRoot(mpitest.RDMA("shape rxe0 loss 100%"), mpitest.RDMA("forget rxe0"), mpitest.RDMA("forget rxe1"))
	job := s.guest.Add(s.traffic("exchange 1 1"), 0)
	s.guest.AsRoot(mpitest.RDMA("heal"))
	s.play()
	s.judge(job, fabricStoppedIt())
}

// UCX lives on with its queue pairs failed, and the counters stand still from then on.
func retriesRunOut(s scene) {
	job := s.add(s.unlisted(s.traffic("exchange 65536 10").With("UCX_RC_RETRY_COUNT=3")), "shape rxe0 loss 100%", endOn("network-stall"))
	s.play()
	s.judge(job, fabricStoppedIt("rxe", "retry_exceeded_err"))
	if network := networkOf(s.T, job.Trace()); network.Sources.QueuePairs || len(network.QueuePairs) > 0 {
		s.Errorf("the agent could list %+v", network.QueuePairs)
	}
}

func loss(s scene) {
	job := s.add(s.traffic("exchange 65536 20").With("UCX_RC_TIMEOUT=100ms"), "shape rxe0 loss 5%",
		mpitest.Cue{Text: "done in", Command: mpitest.RDMA("heal")})
	s.play()
	s.judge(job, func(t *testing.T, r *mpitest.Report) {
		r.WantOutcome(t, "completed").WantNone(t, "network-stall", "receiver-not-ready").Want(t, "network-loss").WantText(t, "rxe0:1")
	})
}

func portDown(s scene) {
	job := s.add(s.traffic("exchange 65536 10"), "down rxe1", endOn("network-stall"))
	s.play()
	s.judge(job, fabricStoppedIt("rxe1:1", "down"))
}

// Without UCX's flow control, a rank that stays out of MPI runs out of buffers.
func receiverNotReady(s scene) {
	job := s.add(s.traffic("flood 512 1000").With("UCX_RC_FC_ENABLE=n"), "")
	s.play()
	s.judge(job, func(t *testing.T, r *mpitest.Report) {
		r.WantNone(t, "network-stall", "network-loss").Want(t, "receiver-not-ready").WantText(t, "rxe1:1")
	})
}

// UCX tries for ever to register its buffers in MPI_Init.
func lowMemlock(s scene) {
	job := s.guest.Add(s.traffic("exchange 1 1").Under("prlimit", "--memlock=65536"), 0, endOn("low-memlock"))
	s.play()
	s.judge(job, func(t *testing.T, r *mpitest.Report) {
		r.WantFirst(t, "low-memlock").WantText(t, "64 KiB", "ulimit -l")
	})
}

func fallBackToTCP(s scene) {
	job := s.add(s.traffic("exchange 1048576 20").With("UCX_TLS=tcp,self"), "")
	s.play()
	s.judge(job, func(t *testing.T, r *mpitest.Report) {
		r.WantOutcome(t, "completed").Want(t, "slow-transport").WantText(t, "not by RDMA", "rxe", "UCX_TLS=tcp,self", "UCX_NET_DEVICES=d")
	})
}

// The run that follows the advice is also the healthy twin of the other scenes.
func idleRail(s scene) {
	s.guest.AddRail(s, 1)
	s.guest.AsRoot(mpitest.RDMA("shape rxe0 rate 8mbit"), mpitest.RDMA("shape rxe2 rate 8mbit"))
	job := s.traffic("send 1048576 6").With("RDMA_RAILS=0,1")
	one, both := s.add(job.With("UCX_MAX_RNDV_RAILS=1"), ""), s.add(job.With("UCX_MAX_RNDV_RAILS=2"), "")
	s.play()
	s.judge(one, func(t *testing.T, r *mpitest.Report) {
		r.Want(t, "rail-imbalance").WantText(t, "rxe2:1 is idle while rxe0:1", "UCX_MAX_RNDV_RAILS=2", "lists the idle rail already")
	})
	s.judge(both, func(t *testing.T, r *mpitest.Report) { r.WantOutcome(t, "completed").WantNone(t, fabricKinds...) })
	// Whether two rails are faster depends on the machine's load, but what tells the runs apart does not.
	comparison := mpitest.Compare(s, both.Trace(), one.Trace()).JSON
	for _, difference := range []string{"UCX_MAX_RNDV_RAILS", "RDMA ports of the ranks", "rxe0:1, rxe2:1 (rank 0)"} {
		if !strings.Contains(comparison, difference) {
			s.Errorf("want %q in %s", difference, comparison)
		}
	}
}
