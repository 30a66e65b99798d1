package network

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
)

func TestOffloadFaultAndItsCure(t *testing.T) {
	bothWays(t, func(s *scene) {
		s.fault("offload", "h1", 0)
		var job *mpitest.Process
		if s.bpf {
			job = s.job(traffic, heldBroadcast).Start(s)
			s.releaseOnceProbed(job)
		} else {
			job = s.job(bcast, "").Start(s)
		}
		f := s.stall(job.Wait(s), "h1", "h1 eth0", "ethtool -K eth0 tso off gso off", "rank 0 (h1) → rank ")
		if f.Call != "MPI_Bcast" || f.Bytes != 150<<20 || !slices.Equal(f.Waiting, []int{0, 1, 2}) {
			s.Errorf("want all ranks in a 150 MiB MPI_Bcast, got %v", f)
		}
		if s.bpf {
			f.WantText(s, "the NIC was given offloaded ones")
		}
		s.turnOffloadOff("h1")
		s.healthy(s.patient(bcast, "16")).WantNone(s, networkKinds...)
	})
}

func TestMTUBlackHole(t *testing.T) {
	bothWays(t, func(s *scene) {
		s.fault("mtu", "h2", 1)
		s.wantNoOffloadBlame(s.stall(s.job(bcast, "").Run(s), "h2", "MTU black hole", "h2 eth1", "MSS 8948"))
	})
}

func TestHostCutOffDuringATransfer(t *testing.T) {
	bothWays(t, func(s *scene) {
		s.fault("slow", "h2", 0) // so that the transfer is still under way
		job := s.job(bcast, "").Start(s)
		mpitest.Eventually(s, patience, "data to reach h2", func() bool { return s.received("h2") > 2<<20 })
		s.fault("partition", "h2", 0)
		f := s.report(job.Wait(s).WantStatus(s, killedOnStall)).WantFirst(s, "network-stall").WantCulprits(s).WantText(s, "unreachable")
		// If h3's transfer has ended by then, nothing tells the two ends of the dead path apart.
		if slices.Index(f.Hosts, "h2") != 0 && !slices.Equal(f.Hosts, []string{"h1", "h2"}) {
			s.Errorf("want h2, or both ends of its path, in %v", f)
		}
		s.wantNoOffloadBlame(f)
	})
}

// received returns the bytes that a host has had on the job's rail.
func (s *scene) received(host string) (bytes int) {
	_, err := fmt.Sscan(s.Exec(host, "cat", "/sys/class/net/"+s.rails+"/statistics/rx_bytes").OK(s).Stdout, &bytes)
	mpitest.Must(s, err)
	return bytes
}

func TestBlockedConnection(t *testing.T) {
	bothWays(t, func(s *scene) {
		s.rails = "eth1"
		s.Filter(s, "h2", "input", "iifname eth1 tcp flags syn drop")
		s.wantNoOffloadBlame(s.stall(s.job(bcast, "").Run(s), "h2", "a connection never opens", "h2 eth1", "firewall"))
	})
}

func TestRefusedConnection(t *testing.T) {
	bothWays(t, func(s *scene) {
		s.rails = "eth1"
		s.Filter(s, "h3", "input", "iifname eth1 tcp flags syn reject with tcp reset")
		s.stall(s.job(bcast, "").Run(s), "h3", "a connection never opens", "h3 eth1", "firewall")
	})
}

func TestALibraryThatAbortsWhenItIsRefused(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.lib, s.ranks, s.rails = mpitest.MPICH5, 2, "eth1"
	s.Filter(s, "h2", "input", "iifname eth1 tcp flags syn reject")
	s.report(s.patient(bcast, "").Run(s)).WantOutcome(s, "failed").WantFirst(s, "network-stall").WantText(s, "a connection never opens")
}

func TestInterfaceThatLeadsNowhere(t *testing.T) {
	t.Parallel()
	for name, addresses := range map[string][]string{
		"same": {"172.17.0.1", "172.17.0.1"}, "same with eBPF": {"172.17.0.1", "172.17.0.1"}, "different": {"172.17.0.1", "172.17.0.2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			s.rails, s.ranks, s.bpf = "docker0", 2, strings.HasSuffix(name, "eBPF")
			for i, address := range addresses {
				s.Exec(fmt.Sprint("h", i+1), "sh", "-c", "ip link add docker0 up type bridge && ip address add "+address+"/16 dev docker0").OK(s)
			}
			s.stall(s.job(bcast, "").Run(s), "h1", "h1 docker0", "a connection never opens", "btl_tcp_if_include eth0")
		})
	}
}

func TestTheFaultIsFoundWhereverItIs(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		lib         *mpitest.Library
		fault, host string
		rail        int
		phrase      string
	}{
		{mpitest.OpenMPI5, "offload", "h3", 1, "ethtool -K eth1 tso off gso off"},
		{mpitest.MPICH5, "offload", "h2", 0, "ethtool -K eth0 tso off gso off"},
		{mpitest.OpenMPI4, "mtu", "h3", 1, "MTU black hole"},
		{mpitest.IntelMPI, "mtu", "h1", 1, "MTU black hole"},
	} {
		t.Run(fmt.Sprint(c.fault, "-", c.host, "-", c.lib), func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			s.lib = c.lib
			s.fault(c.fault, c.host, c.rail)
			s.stall(s.job(sendrecv, "").Run(s), c.host, c.host+" "+s.rails, c.phrase)
		})
	}
}

func TestABugOnANoisyNetworkIsStillABug(t *testing.T) {
	bothWays(t, func(s *scene) {
		s.fault("loss", "h1", 1, "5")
		report := s.report(s.job(traffic, "deadlock 4096 8").Run(s).WantStatus(s, killedOnStall)).WantNone(s, "network-stall")
		report.WantFirst(s, "deadlock").WantCulprits(s, 0, 1)
		if noise := report.Want(s, "network-loss"); noise.Severity != "note" {
			s.Errorf("the loss did not stop the job, but got %v", noise)
		}
	})
}

func TestAReceiverThatIsNotReading(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.ranks = 2
	report := s.report(s.job(traffic, "deaf 16 100000").Run(s).WantStatus(s, killedOnStall)).WantNone(s, networkKinds...)
	report.WantFirst(s, "rank-outside-mpi").WantCulprits(s, 1).WantText(s, "the receiver is not reading", "zero window")
}

func TestOffloadFaultBelowABridge(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.ranks = 2
	s.fault("offload", "h1", 1)
	s.Exec("h1", "sh", "-ec", `
		ip link add name br0 up type bridge
		ip link add name guest master br0 up type veth peer name inside
		ip link set inside up
		address=$(ip -o -4 address show eth1 | awk '{print $4}')
		ip address flush eth1
		ip link set eth1 master br0
		ip address add "$address" dev br0`).OK(s)
	// The kernel marks a bridge as up within a second, and a job must not see that as a flap.
	mpitest.Eventually(s, patience, "the bridge", func() bool {
		return strings.Contains(s.Exec("h1", "ip", "link", "show", "br0").OK(s).Stdout, "state UP")
	})
	s.rails = "10.77.1.0/24"
	s.stall(s.job(bcast, "").Run(s), "h1", "at h1 eth1", "ethtool -K eth1 tso off gso off")
	s.Exec("h1", "ethtool", "-K", "eth1", "tso", "off", "gso", "off").OK(s)
	s.untraced(bcast, "16").OK(s)
}
