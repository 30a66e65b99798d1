package network

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
)

// install copies the product, and returns its command and its helper.
func install(t *testing.T) (mpitrace mpitest.Cmd, helper string) {
	mpitest.NeedRoot(t)
	prefix := mpitest.Dir(t)
	mpitest.Must(t, os.Chmod(prefix, 0o755))
	mpitest.Command("cp", "-r", mpitest.Prefix(t)+"/bin", mpitest.Prefix(t)+"/lib", prefix).OK(t)
	return mpitest.Command(filepath.Join(prefix, "bin/mpitrace")), filepath.Join(prefix, "bin/mpitrace-bpf")
}

func wantDoctorOnBPF(t *testing.T, mpitrace mpitest.Cmd, pattern string) {
	t.Helper()
	if run := mpitrace.Arg("doctor").OK(t); !regexp.MustCompile(`(?m)^eBPF +` + pattern).MatchString(run.Stdout) {
		t.Errorf("want eBPF %s from %v", pattern, run)
	}
}

func TestWithoutPrivilegesTheRemedyIsNamed(t *testing.T) {
	t.Parallel()
	mpitrace, helper := install(t)
	remedy := "setcap cap_bpf,cap_perfmon=ep " + helper
	wantDoctorOnBPF(t, mpitrace, "yes")
	wantDoctorOnBPF(t, mpitrace.Unprivileged(), "no .*"+regexp.QuoteMeta(remedy))

	job := mpitrace.Arg("--bpf", "on", "--", "echo", "started")
	job.OK(t).WantOutput(t, "started")
	if run := job.Unprivileged().Run(t).WantOutput(t, "--bpf on", remedy); run.Status == 0 || run.Stdout != "" {
		t.Errorf("the job must not start: %v", run)
	}
}

func TestSetcapIsNotAdvisedOnAFileThatAUserCanChange(t *testing.T) {
	t.Parallel()
	mpitrace, helper := install(t)
	for _, path := range []string{helper, filepath.Dir(helper), filepath.Dir(filepath.Dir(helper))} {
		for _, change := range [][3]string{{"chown", "65534", "0"}, {"chmod", "g+w", "g-w"}} {
			mpitest.Command(change[0], change[1], path).OK(t)
			if run := mpitrace.Unprivileged().Arg("doctor").OK(t).WantOutput(t, "root"); strings.Contains(run.Stdout, "=ep "+helper) {
				t.Errorf("after %s %s %s: %v", change[0], change[1], path, run)
			}
			mpitest.Command(change[0], change[2], path).OK(t)
		}
	}
}

func TestTheHelperGivesAUserProbesAndNoPrivilege(t *testing.T) {
	t.Parallel()
	mpitrace, helper := install(t)
	mpitest.Command(mpitest.NeedProgram(t, "setcap"), "cap_bpf,cap_perfmon=ep", helper).OK(t)
	wantDoctorOnBPF(t, mpitrace.Unprivileged(), "yes")
	mpitest.Command(helper).Unprivileged().Run(t).WantStatus(t, 1).WantOutput(t, "run by mpitrace")

	s := newScene(t)
	s.fault("offload", "h1", 0)
	job := s.untraced(traffic, heldBroadcast).Under(mpitrace.Arg("--bpf", "on", "--stall-after", "3s", "--").Args...).Start(t)
	s.releaseOnceProbed(job)
	job.WaitFor(t, "Cause: the network")
	holders := 0
	for _, pid := range s.PIDs(t, "h1") {
		if !holdsProbes(pid) {
			continue
		}
		holders++
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		mpitest.Must(t, err)
		if !regexp.MustCompile(`(?s)Uid:\s+65534\s+65534.*CapPrm:\s+0+\n`).Match(status) {
			t.Errorf("the process that holds the probes has privileges:\n%s", status)
		}
	}
	if holders != 1 {
		t.Errorf("%d processes on h1 hold probes, want just the agent", holders)
	}
	report := job.Analyze(t)
	if report.Sources["bpf"] != true {
		t.Errorf("the sources are %v", report.Sources)
	}
	report.WantFirst(t, "network-stall").WantText(t, "the NIC was given offloaded ones")
}

func holdsProbes(pid int) bool {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); strings.Contains(target, "bpf_link") {
			return true
		}
	}
	return false
}

func TestBPFOff(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.bpf = true
	if report := s.untraced(traffic, "allreduce 0 50").Traced(t, "--bpf", "off").OK(t).Analyze(t); report.Sources["bpf"] != false || report.Sources["sockets"] != true {
		t.Errorf("the sources are %v", report.Sources)
	}
}

func TestTheDemo(t *testing.T) {
	t.Parallel()
	mpitest.NeedRoot(t)
	demo := mpitest.Command(mpitest.Path("examples/demo-network.sh"), mpitest.Prefix(t)+"/bin", mpitest.Dir(t))
	demo.OK(t).WantOutput(t, "Cause: the network, at h1 eth0", "MPI_Bcast returned")
}
