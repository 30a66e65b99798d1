package network

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

const (
	bcast    = "examples/bcast.c"
	sendrecv = "examples/sendrecv.c"
	traffic  = "internal/test/acceptance/network/testdata/traffic.c"

	heldBroadcast = "held 153600 1" // arguments of traffic, for 150 MiB
	killedOnStall = 124
)

var networkKinds = []string{"network-stall", "network-loss", "slow-link", "rail-imbalance", "slow-transport"}

// scene is a lab of three hosts and two rails, and the way in which its jobs are run.
type scene struct {
	*testing.T
	*mpitest.Lab
	lib   *mpitest.Library
	ranks int
	rails string
	bpf   bool // as root; else as a user without privileges
}

func newScene(t *testing.T) *scene {
	return &scene{T: t, Lab: mpitest.NewLab(t, 3, 2), lib: mpitest.OpenMPI4, ranks: 3, rails: "eth0"}
}

// bothWays plays a scene with eBPF, and again as an unprivileged user without it.
func bothWays(t *testing.T, play func(*scene)) {
	t.Parallel()
	for name, bpf := range map[string]bool{"eBPF": true, "unprivileged": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			s.bpf = bpf
			play(s)
		})
	}
}

// fault breaks a rail of a host, and moves the job to that rail.
func (s *scene) fault(kind, host string, rail int, args ...string) {
	s.Helper()
	s.Fault(s, kind, host, rail, args...)
	s.rails = fmt.Sprint("eth", rail)
}

// untraced returns the job that a program and its arguments make, after any flags of the launcher.
func (s *scene) untraced(source, args string, flags ...string) mpitest.Cmd {
	s.Helper()
	job := s.Mpirun(s, s.lib, s.ranks, flags...).Arg(s.lib.Compile(s, source)).Arg(strings.Fields(args)...).With("LAB_IFACES=" + s.rails)
	if s.bpf {
		return job
	}
	return job.Unprivileged()
}

// patient is a job with mpitrace's defaults.
func (s *scene) patient(source, args string, flags ...string) mpitest.Cmd {
	s.Helper()
	return s.untraced(source, args, flags...).Traced(s)
}

// job is one that is ended three seconds into a stall.
func (s *scene) job(source, args string, flags ...string) mpitest.Cmd {
	s.Helper()
	return s.untraced(source, args, flags...).Traced(s, "--stall-after", "3s", "--kill-on-stall")
}

// releaseOnceProbed lets a held job go on when h1 has its probes. No job waits for them to load,
// so they may miss the packets of its first moments.
func (s *scene) releaseOnceProbed(job *mpitest.Process) {
	s.Helper()
	probed := func(h *trace.Host) bool { return h.Name == "h1" && h.Network != nil && h.Network.Sources.BPF }
	mpitest.Eventually(s, patience, "probes on h1", func() bool {
		saved, err := trace.OpenState(job.Trace() + layout.Suffix)
		return err == nil && saved.Close() == nil && len(saved.Jobs) > 0 && slices.ContainsFunc(saved.Jobs[0].Hosts, probed)
	})
	mpitest.Must(s, os.WriteFile(filepath.Join(job.Dir, "go"), nil, 0o644))
}

// report analyses a run, and checks that it had the sources that its privileges give.
func (s *scene) report(run *mpitest.Result) *mpitest.Report {
	s.Helper()
	report := run.Analyze(s)
	// A short job may be over before the probes have loaded.
	if has := report.Sources["bpf"] == true; has && !s.bpf || !has && s.bpf && run.Status == killedOnStall {
		s.Errorf("eBPF should be %v, but the sources are %v", s.bpf, report.Sources)
	}
	if report.Sources["sockets"] != true || report.Sources["nic"] != true {
		s.Errorf("the sources are %v", report.Sources)
	}
	return report
}

// stall returns the verdict on a job that the network has stopped, which must be the same live and afterwards.
func (s *scene) stall(run *mpitest.Result, host string, phrases ...string) *mpitest.Finding {
	s.Helper()
	run.WantStatus(s, killedOnStall).WantOutput(s, "Cause: the network").WantOutput(s, phrases...)
	return s.report(run).WantOutcome(s, "hung").WantFirst(s, "network-stall").WantCulprits(s).WantHost(s, host).WantText(s, phrases...)
}

// healthy runs a job that must complete, with no warning but those of load and the allowed kinds.
func (s *scene) healthy(job mpitest.Cmd, allowed ...string) *mpitest.Report {
	s.Helper()
	return s.report(job.OK(s)).WantHealthy(s, mpitest.UnderLoad(allowed...)...)
}

func (s *scene) wantNoOffloadBlame(f *mpitest.Finding) {
	s.Helper()
	if text := strings.ToLower(f.Text()); strings.Contains(text, "offload") || strings.Contains(text, "tso") {
		s.Errorf("offload is blamed in %v", f)
	}
}

func (s *scene) turnOffloadOff(host string) {
	s.Helper()
	s.Exec(host, "ethtool", "-K", s.rails, "tso", "off", "gso", "off").OK(s)
}
