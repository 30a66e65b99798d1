// Package preflight tests hosts and paths through real launchers, with no MPI program.
package preflight

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
)

var (
	launchers = []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4}
	// patient is for a launch that will succeed, however loaded the machine is.
	patient = []string{"--wait", "40"}
)

// wantPassed checks that nothing warns, and that every pair of a few hosts was tested on each rail.
func wantPassed(t *testing.T, r *mpitest.Report, hosts, rails int) {
	t.Helper()
	var got struct {
		Hosts     int
		Preflight struct {
			Rails []struct {
				Paths, Passed int
				Latency       float64 `json:"latency_seconds"`
				Rate          float64 `json:"bytes_per_second"`
			}
		}
	}
	mpitest.Must(t, json.Unmarshal([]byte(r.WantHealthy(t).JSON), &got))
	if r.Schema != 1 || r.Findings == nil || got.Hosts != hosts || len(got.Preflight.Rails) != rails {
		t.Errorf("want %d hosts and %d rails in %s", hosts, rails, r.JSON)
	}
	for _, rail := range got.Preflight.Rails {
		if rail.Paths != hosts*(hosts-1) || rail.Passed != rail.Paths || rail.Latency <= 0 || rail.Rate <= 0 {
			t.Errorf("a rail has %+v", rail)
		}
	}
}

func wantOnly(t *testing.T, f *mpitest.Finding, host string) *mpitest.Finding {
	t.Helper()
	if !slices.Equal(f.Hosts, []string{host}) {
		t.Errorf("want just %s, got %v in %v", host, f.Hosts, f)
	}
	return f
}

func script(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(mpitest.Dir(t), "script")
	mpitest.Must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+text+"\n"), 0o755))
	return path
}

// onFirstHost launches without lab.sh, which would end what is left behind.
func onFirstHost(t *testing.T, lab *mpitest.Lab, hosts, remoteShell string, flags ...string) mpitest.Cmd {
	t.Helper()
	ssh := script(t, fmt.Sprintf("%s\nexec %q -p %s agent \"$@\"", remoteShell, mpitest.Path("scripts/lab.sh"), lab.Prefix))
	job := mpitest.MPICH4.Mpirun(t, strings.Count(hosts, ",")+1, "-launcher", "ssh", "-launcher-exec", ssh, "-iface", "eth0", "-hosts", hosts)
	return lab.Exec("h1", job.Preflight(t, flags...).Args...)
}

func wantNothingLeft(t *testing.T, lab *mpitest.Lab, dir string, hosts ...string) {
	t.Helper()
	mpitest.Eventually(t, 30*time.Second, "the probes to end", func() bool {
		return !slices.ContainsFunc(hosts, func(host string) bool { return len(lab.PIDs(t, host)) > 0 })
	})
	if left, _ := filepath.Glob(filepath.Join(dir, ".mpitrace*")); left != nil {
		t.Errorf("it left %v", left)
	}
}

func TestAHealthyLabPasses(t *testing.T) {
	t.Parallel()
	lab := mpitest.NewLab(t, 3, 2)
	for _, lib := range []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4, mpitest.OpenMPI5} {
		run := lab.Mpirun(t, lib, 5, "touch", "ran").Preflight(t, patient...).Run(t)
		wantPassed(t, run.Report(t), 3, 2)
		if _, err := os.Stat(filepath.Join(run.Dir, "ran")); err == nil {
			t.Errorf("%s ran the program", lib)
		}
		mpitest.Mpitrace(t, "analyze", filepath.Join(run.Dir, "preflight.trace")).OK(t).WantOutput(t, "PASSED", "6 of 6")
		mpitest.Mpitrace(t, "dump", filepath.Join(run.Dir, "preflight.trace")).OK(t).WantOutput(t, "path-test")
	}
	wantPassed(t, lab.Mpirun(t, mpitest.MPICH4, 3).Preflight(t, patient...).Unprivileged().Run(t).Report(t), 3, 2)
}

func TestOneHostIsNoPass(t *testing.T) {
	t.Parallel()
	run := mpitest.NewLab(t, 1, 1).Mpirun(t, mpitest.MPICH4, 2).Preflight(t, patient...).OK(t)
	mpitest.Mpitrace(t, "analyze", filepath.Join(run.Dir, "preflight.trace")).OK(t).WantOutput(t, "UNTESTED", "two or more")
}

func TestEachFaultOfTheLab(t *testing.T) {
	t.Parallel()
	// These stay far from every threshold, also where a loaded machine slows the sound paths.
	arguments := map[string][]string{"loss": {"10"}, "slow": {"50mbit"}, "lottery": {"50"}}
	for i, fault := range mpitest.LabFaults {
		t.Run(fault.Name, func(t *testing.T) {
			t.Parallel()
			lab := mpitest.NewLab(t, 4, 2)
			lab.Fault(t, fault.Name, "h3", 1, arguments[fault.Name]...)
			job := lab.Mpirun(t, launchers[i%len(launchers)], 4).Preflight(t, patient...)
			wantOnly(t, job.Run(t).Report(t).WantFirst(t, fault.Kind), "h3").WantText(t, fault.Words, "h3 eth1")
			if fault.Name == "offload" {
				lab.Exec("h3", "ethtool", "-K", "eth1", "tso", "off", "gso", "off").OK(t)
				job.Run(t).Report(t).WantHealthy(t, "slow-link") // its CPU now cuts the segments
			}
		})
	}
}

func TestAPulledCable(t *testing.T) {
	t.Parallel()
	lab := mpitest.NewLab(t, 3, 2)
	lab.Exec("sw", "ip", "link", "set", "h2r1", "down").OK(t)
	r := lab.Mpirun(t, mpitest.MPICH4, 3).Preflight(t, patient...).Run(t).Report(t)
	wantOnly(t, r.WantFirst(t, "network-stall"), "h2").WantText(t, "h2 eth1: its link is down")
}

func TestALauncherThatHangs(t *testing.T) {
	t.Parallel()
	lab, launcher := mpitest.NewLab(t, 1, 1), filepath.Join(mpitest.Dir(t), "mpirun")
	mpitest.Must(t, os.Rename(script(t, "trap '' TERM; sleep 600"), launcher))
	run := lab.Exec("h1", launcher, "-n", "2").Preflight(t, "--wait", "0.2").Run(t)
	run.Report(t).WantOutcome(t, "failed").WantFirst(t, "launch-failed").WantText(t, "did not start all ranks")
	wantNothingLeft(t, lab, run.Dir, "h1")
}

func TestAHostWithoutTheFolder(t *testing.T) {
	t.Parallel()
	lab, dir := mpitest.NewLab(t, 2, 1), "/dev/shm" // each host has its own
	run := lab.Mpirun(t, mpitest.MPICH4, 2).Preflight(t, "--wait", "40", "-o", filepath.Join(dir, "p.trace")).Run(t)
	run.WantStatus(t, 2).WantOutput(t, "h2 can't read "+dir)
}

func TestAFaultThatStopsTheLauncher(t *testing.T) {
	t.Parallel()
	lab := mpitest.NewLab(t, 3, 1)
	lab.Fault(t, "firewall", "h3", 0)
	r := lab.Mpirun(t, mpitest.OpenMPI4, 3).Preflight(t).Run(t).Report(t)
	wantOnly(t, r.WantFirst(t, "network-stall"), "h3").WantText(t, "firewall")
}

func TestHostsThatDiffer(t *testing.T) {
	t.Parallel()
	lab := mpitest.NewLab(t, 3, 2)
	lab.Do(t, "setenv", "h2", "OMPI_MCA_coll_tuned_bcast_algorithm=3")
	lab.Exec("h3", "ip", "link", "set", "eth1", "mtu", "1400").OK(t)
	r := lab.Mpirun(t, mpitest.OpenMPI4, 3).Preflight(t, patient...).Run(t).Report(t)
	for host, what := range map[string]string{"h2": "bcast_algorithm", "h3": "MTU"} {
		if !slices.ContainsFunc(r.Findings, func(f *mpitest.Finding) bool {
			return f.Kind == "config-mismatch" && f.Severity == "warning" && slices.Equal(f.Hosts, []string{host}) && strings.Contains(f.Text(), what)
		}) {
			t.Errorf("want a warning of the %s of %s, got %v", what, host, r)
		}
	}
}

func TestAHostThatNeverStarts(t *testing.T) {
	t.Parallel()
	for name, conduct := range map[string]string{"refuses": "echo no route >&2; exit 255", "hangs": "exec sleep 600"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			lab := mpitest.NewLab(t, 2, 1)
			run := onFirstHost(t, lab, "h1,h2,gone", `case " $* " in *" gone "*) `+conduct+";; esac", "--wait", "2").Run(t)
			if f := run.Report(t).WantOutcome(t, "failed").Want(t, "suspect-host").WantText(t, "never reported"); !slices.Contains(f.Hosts, "gone") {
				t.Errorf("got %v", f)
			}
			wantNothingLeft(t, lab, run.Dir, "h1", "h2")
		})
	}
}

func TestAnInterruptLeavesNothing(t *testing.T) {
	t.Parallel()
	lab := mpitest.NewLab(t, 2, 1)
	job := onFirstHost(t, lab, "h1,h2,gone", `case " $* " in *" gone "*) exec sleep 600;; esac`, patient...).Start(t)
	mpitest.Eventually(t, 30*time.Second, "the launch to reach h2", func() bool { return len(lab.PIDs(t, "h2")) > 0 })
	job.Signal(t, syscall.SIGTERM)
	job.Wait(t).WantStatus(t, 2)
	wantNothingLeft(t, lab, job.Dir, "h1", "h2")
}

func TestALineThatCannotBeTested(t *testing.T) {
	t.Parallel()
	lab := mpitest.NewLab(t, 1, 1)
	lab.Mpirun(t, mpitest.OpenMPI4, 1, "--no-such-option").Preflight(t, patient...).Run(t).WantStatus(t, 2).WantOutput(t, "before its probes ran", "no-such-option")
	wordy := filepath.Join(mpitest.Dir(t), "mpirun")
	mpitest.Must(t, os.Rename(script(t, "echo too few slots; seq 100; echo giving up; exit 1"), wordy))
	lab.Exec("h1", wordy, "-n", "2").Preflight(t, patient...).Run(t).WantStatus(t, 2).WantOutput(t, "too few slots", "giving up")
	mpitest.Command("./job.sh").Preflight(t).Run(t).WantStatus(t, 2).WantOutput(t, "is no launcher")
	mpitest.Mpitrace(t, "preflight").Run(t).WantStatus(t, 2).WantOutput(t, "give a launch line")
}

func TestSlurm(t *testing.T) {
	t.Parallel()
	c, dir := mpitest.NewSlurm(t), mpitest.Dir(t)
	log := filepath.Join(dir, "job.log")
	mpitest.Must(t, os.WriteFile(log, []byte("why it failed"), 0o600))
	wantPassed(t, c.Srun("-o", log).Preflight(t, patient...).Run(t).Report(t), 2, 1)
	if text, _ := os.ReadFile(log); string(text) != "why it failed" {
		t.Errorf("the job's log now has %q", text)
	}
}
