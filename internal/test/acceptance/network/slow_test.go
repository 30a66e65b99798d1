package network

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
)

const patience = 40 * time.Second

// awaitCrawl waits until loss has cost the running job half of its life, and so long that a kill
// counts as the end of the crawl and not as its cause.
func (s *scene) awaitCrawl(job *mpitest.Process) (report *mpitest.Report) {
	s.Helper()
	job.WaitFor(s, "small ok")
	mpitest.Eventually(s, patience, "the job to crawl", func() bool {
		report = job.Analyze(s)
		loss := report.Find("network-loss")
		return loss != nil && loss.SecondsSaved > max(5, report.Seconds/2)
	})
	return report
}

// reachTimeLimit makes the lab's timeout, which stands around mpitrace, expire now.
func (s *scene) reachTimeLimit() {
	s.Helper()
	for _, pid := range s.PIDs(s, "h1") {
		if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)); string(name) == "timeout\n" {
			mpitest.Must(s, syscall.Kill(pid, syscall.SIGALRM))
			return
		}
	}
	s.Fatal("the job has no time limit")
}

func TestACrawlUntilTheTimeLimit(t *testing.T) {
	bothWays(t, func(s *scene) {
		s.fault("gso", "h1", 0)
		job := s.patient(bcast, "").Start(s)
		s.awaitCrawl(job)
		s.reachTimeLimit()
		report := s.report(job.Wait(s)).WantOutcome(s, "failed").WantNone(s, "network-stall")
		f := report.WantFirst(s, "network-loss").WantHost(s, "h1").WantText(s, "h1 eth0", "ethtool -K eth0 tso off gso off")
		if f.Call != "MPI_Bcast" || len(f.Waiting) != 3 {
			s.Errorf("want all ranks in MPI_Bcast, got %v", f)
		}
	})
}

func TestACrawlThatIsCuredWhileItRuns(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.fault("gso", "h1", 1)
	job := s.patient(bcast, "32").Start(s)
	s.awaitCrawl(job).WantOutcome(s, "running").Want(s, "network-loss").WantText(s, "ethtool -K eth1 tso off gso off")
	s.turnOffloadOff("h1")
	s.report(job.Wait(s).WantStatus(s, 0)).WantHealthy(s, mpitest.UnderLoad("network-loss")...).Want(s, "network-loss").WantHost(s, "h1")
}

func TestFivePercentLoss(t *testing.T) {
	bothWays(t, func(s *scene) {
		host, rail := "h1", 0
		if !s.bpf {
			host, rail = "h3", 1
		}
		s.fault("loss", host, rail, "5")
		s.wantNoOffloadBlame(s.healthy(s.patient(traffic, "alltoall 4096 8"), "network-loss", "slow-link").Want(s, "network-loss").WantHost(s, host).WantText(s, "at "+host+" "+s.rails))
	})
}

func TestASlowTransferIsNoStall(t *testing.T) {
	bothWays(t, func(s *scene) {
		s.fault("slow", "h2", 0, "100mbit")
		if !s.bpf { // CUBIC fills the link's queue until it overflows, which BBR does not
			s.Exec("h1", "ip", "route", "replace", "10.77.0.0/24", "dev", "eth0", "congctl", "cubic").OK(s)
		}
		run := s.job(bcast, "60").OK(s) // five seconds
		if strings.Contains(run.Stderr, "no progress") {
			s.Errorf("a stall was reported by %v", run)
		}
		s.report(run).WantHealthy(s, mpitest.UnderLoad("slow-link")...).WantNone(s, "network-stall", "network-loss").Want(s, "slow-link").WantHost(s, "h2").WantText(s, "h2 eth0")
	})
}

func TestHealthyJobsGetNoNetworkFinding(t *testing.T) {
	for i, lib := range []*mpitest.Library{mpitest.OpenMPI4, mpitest.OpenMPI5, mpitest.MPICH5, mpitest.IntelMPI} {
		t.Run(lib.Name, func(t *testing.T) {
			s := newScene(t)
			s.lib, s.bpf = lib, i%2 == 0
			if lib == mpitest.IntelMPI { // its ranks never yield their core
				s.ranks = 2
			}
			s.healthy(s.patient(bcast, "")).WantNone(s, networkKinds...)
			s.healthy(s.patient(traffic, "alltoall 1024 5")).WantNone(s, networkKinds...)
		})
	}
}

func TestASecondRailThatStoppedHelping(t *testing.T) {
	for lib, oneRail := range map[*mpitest.Library]string{
		mpitest.OpenMPI4: "--mca btl_tcp_bandwidth_eth0 100000 --mca btl_tcp_bandwidth_eth1 1",
		mpitest.MPICH5:   "-genv UCX_MAX_RNDV_RAILS 1",
	} {
		t.Run(lib.Name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			for rail := range 2 {
				s.fault("slow", "h1", rail, "200mbit")
				s.fault("slow", "h2", rail, "200mbit")
			}
			s.lib, s.ranks, s.rails = lib, 2, "eth0,eth1"
			const args = "4096 16"
			both, one := s.patient(sendrecv, args).OK(s), s.patient(sendrecv, args, strings.Fields(oneRail)...).OK(s)
			s.report(both).WantHealthy(s, mpitest.UnderLoad()...).WantNone(s, networkKinds...)
			setting := strings.Fields(oneRail)[1]
			s.report(one).WantHealthy(s, mpitest.UnderLoad("rail-imbalance")...).Want(s, "rail-imbalance").WantText(s, "eth1 is idle while eth0 limits the job", setting)
			mpitest.Compare(s, both.Trace(), one.Trace()).Want(s, "regression").WantText(s, "MPI_Sendrecv", "4 MiB", setting)

			s.rails = "eth0" // eth1 is now a port that the job is not meant to use
			s.healthy(s.patient(sendrecv, "4096 5")).WantNone(s, networkKinds...)
		})
	}
}

func TestTCPWithinAHost(t *testing.T) {
	for lib, tcp := range map[*mpitest.Library][]string{
		mpitest.OpenMPI4: {"OMPI_MCA_btl=tcp,self"},
		mpitest.IntelMPI: {"I_MPI_FABRICS=ofi", "FI_PROVIDER=tcp"},
	} {
		t.Run(lib.Name, func(t *testing.T) {
			s := newScene(t)
			s.lib, s.ranks = lib, 2
			// Sockets that open and close between two pulses may go unseen, so the job spans several.
			job := s.patient("examples/alltoallw.c", "64 131072").With("LAB_HOSTS=h1")
			s.healthy(job, "datatype-overhead").WantNone(s, networkKinds...)
			s.healthy(job.With(tcp...), "slow-transport", "datatype-overhead").Want(s, "slow-transport").WantHost(s, "h1").WantText(s, tcp[0])
		})
	}
}
