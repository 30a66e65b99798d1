package network

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mpitrace/internal/present/advice"
	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

const (
	advised      = "internal/test/acceptance/network/testdata/advised.c"
	advisedBytes = 16 << 20
)

// tuning is the settings of a job: variables, and flags of the launcher.
type tuning struct {
	variables map[string]string
	flags     []string
}

func tuningOf(assignments string) tuning {
	u := tuning{variables: map[string]string{}}
	for assignment := range strings.FieldsSeq(assignments) {
		name, value, _ := strings.Cut(assignment, "=")
		u.variables[name] = value
	}
	return u
}

var adviceParts = regexp.MustCompile(`^(?:mpirun (.*) \.\.\.|export (.*?)|run)(?: (?:and )?without (.*?))?(?: \(.*\))?$`)

// following returns the settings of a user who does as a line of advice says.
func (u tuning) following(t *testing.T, lines []string) tuning {
	t.Helper()
	parts := adviceParts.FindStringSubmatch(strings.ReplaceAll(strings.Join(lines, ""), "'", ""))
	if parts == nil {
		t.Fatalf("%q is not one command", lines)
	}
	next := tuning{maps.Clone(u.variables), append(strings.Fields(parts[1]), u.flags...)}
	for name := range tuningOf(parts[1]).variables {
		delete(next.variables, name)
	}
	maps.Copy(next.variables, tuningOf(parts[2]).variables)
	for name := range strings.FieldsSeq(strings.ReplaceAll(parts[3], " and ", " ")) {
		switch {
		case strings.HasPrefix(name, "UCX_"): // the lab sets these if they are unset, so they get UCX's default
			next.variables[name] = "all"
		case strings.ToLower(name) == name:
			delete(next.variables, "OMPI_MCA_"+name)
		default:
			delete(next.variables, name)
		}
	}
	return next
}

func (s *scene) tuned(u tuning, eager int) mpitest.Cmd {
	flags, env := u.flags, []string{}
	for name, value := range u.variables {
		env = append(env, name+"="+value)
		if strings.HasPrefix(s.lib.Name, "ompi") && !strings.HasPrefix(name, "OMPI_") {
			flags = append([]string{"-x", name}, flags...)
		}
	}
	return s.untraced(advised, fmt.Sprint(eager), flags...).With(env...)
}

// effect is what a run showed.
type effect struct {
	*mpitest.Result
	threads  int
	received map[string]int // by h2's rails, and by h1's loopback
}

func (s *scene) measure(job mpitest.Cmd) effect {
	s.Helper()
	return s.measureRun(func() *mpitest.Result { return job.OK(s) })
}

func (s *scene) measureRun(run func() *mpitest.Result) effect {
	s.Helper()
	read := func() (eth0, eth1, lo int) {
		const path = "/sys/class/net/%s/statistics/rx_bytes"
		text := s.Exec("h2", "cat", fmt.Sprintf(path, "eth0"), fmt.Sprintf(path, "eth1")).OK(s).Stdout + s.Exec("h1", "cat", fmt.Sprintf(path, "lo")).OK(s).Stdout
		_, err := fmt.Sscan(text, &eth0, &eth1, &lo)
		mpitest.Must(s, err)
		return eth0, eth1, lo
	}
	before0, before1, beforeLo := read()
	e := effect{Result: run()}
	eth0, eth1, lo := read()
	e.received = map[string]int{"eth0": eth0 - before0, "eth1": eth1 - before1, "lo": lo - beforeLo}
	_, count, _ := strings.Cut(e.Stdout, "threads ")
	_, err := fmt.Sscan(count, &e.threads)
	mpitest.Must(s, err)
	return e
}

// wantTraffic checks that the data took just these interfaces.
func (s *scene) wantTraffic(e effect, nics string) {
	s.Helper()
	for nic, bytes := range e.received {
		if bytes > advisedBytes/8 != strings.Contains(nics, nic) {
			s.Errorf("want the data on %s, got %v from %v", cmp.Or(nics, "no interface"), e.received, e.Result)
		}
	}
}

// wantStriping sums three jobs. Settings only allow both rails: the library chooses as it connects.
func (s *scene) wantStriping(job mpitest.Cmd) {
	s.Helper()
	s.wantTraffic(s.measureRun(func() *mpitest.Result {
		job.OK(s)
		job.OK(s)
		return job.OK(s)
	}), "eth0 eth1")
}

// record holds a job until its transport is in the trace, since MPI_Finalize clears some of the evidence.
func (s *scene) record(u tuning) (setup trace.Setup, e effect) {
	s.Helper()
	e = s.measureRun(func() *mpitest.Result {
		release := filepath.Join(mpitest.Dir(s), "go")
		job := s.tuned(u, 1).Arg(release).Traced(s).Start(s)
		mpitest.Eventually(s, patience, "the transport", func() bool {
			saved, err := trace.OpenState(job.Trace() + layout.Suffix)
			if err != nil || saved.Close() != nil || len(saved.Jobs) == 0 || saved.Jobs[0].Setup(0) == nil {
				return false
			}
			setup = *saved.Jobs[0].Setup(0)
			return setup.Transport.Layer != "" && (setup.Transport.Layer != trace.LayerOB1 || slices.Contains(setup.Transport.BTLs, "tcp"))
		})
		mpitest.Must(s, os.WriteFile(release, nil, 0o644))
		return job.Wait(s).WantStatus(s, 0)
	})
	return setup, e
}

// applied returns a set-up as it would be recorded with these settings.
func (u tuning) applied(setup trace.Setup) *trace.Setup {
	setup.Settings = maps.Clone(setup.Settings)
	maps.Copy(setup.Settings, u.variables)
	return &setup
}

const (
	openMPIOnUCX = "OMPI_MCA_pml=ucx OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any UCX_TLS=tcp,self UCX_NET_DEVICES=eth0"
	openMPIOnOFI = "OMPI_MCA_pml=cm OMPI_MCA_mtl=ofi OMPI_MCA_mtl_ofi_provider_include=tcp FI_TCP_IFACE=eth0"
)

const rails, fallBack, sharing = advice.UseAllRails, advice.FallBackToTCP, advice.UseSharedMemory

var layers = []struct {
	lib      *mpitest.Library
	settings string
	layer    trace.Layer
	also     []advice.Goal // beside the interface, the eager limit and the progress thread
	local    string        // what makes the ranks of a host talk over TCP
}{
	{mpitest.OpenMPI4, "", trace.LayerOB1, []advice.Goal{rails}, ""},
	{mpitest.OpenMPI4, openMPIOnUCX, trace.LayerUCX, []advice.Goal{fallBack}, ""}, // UCX 1.13 now and then keeps to one TCP rail
	{mpitest.OpenMPI4, openMPIOnOFI, trace.LayerOFI, []advice.Goal{sharing}, ""},
	{mpitest.OpenMPI5, "", trace.LayerOB1, []advice.Goal{sharing}, "OMPI_MCA_btl=tcp,self"},
	{mpitest.OpenMPI5, openMPIOnUCX, trace.LayerUCX, []advice.Goal{sharing}, ""},
	{mpitest.OpenMPI5, openMPIOnOFI, trace.LayerOFI, nil, ""},
	{mpitest.MPICH5, "", trace.LayerUCX, []advice.Goal{rails, fallBack}, ""},
	{mpitest.MVAPICH, "MVP_CH4_NETMOD=ofi", trace.LayerOFI, []advice.Goal{sharing}, "MVP_NOLOCAL=1"},
	{mpitest.IntelMPI, "", trace.LayerOFI, []advice.Goal{fallBack, sharing}, "I_MPI_FABRICS=ofi"},
}

func TestAdviceWorksOnTheRecordedLayer(t *testing.T) {
	t.Parallel()
	lab := mpitest.NewLab(t, 2, 2)
	for _, c := range layers {
		t.Run(c.lib.Name+" on "+string(c.layer), func(t *testing.T) {
			s := &scene{T: t, Lab: lab, lib: c.lib, ranks: 2, rails: "eth0", bpf: true}
			given := tuningOf(c.settings)
			recorded, before := s.record(given)
			s.wantTraffic(before, "eth0")
			setup := &recorded
			if setup.Transport.Layer != c.layer {
				t.Fatalf("the transport is %v", setup.Transport)
			}

			changed, eager, threads := given.following(t, advice.For(setup, advice.UseInterfaces, "eth1")), 1, before.threads
			if lines := advice.For(setup, advice.EagerLimit, "1000000"); lines != nil {
				changed, eager = changed.following(t, lines), 500_000
			}
			if lines := advice.For(setup, advice.ProgressInBackground); lines != nil {
				changed, threads = changed.following(t, lines), threads+1
			}
			after := s.measure(s.tuned(changed, eager))
			if s.wantTraffic(after, "eth1"); after.threads < threads {
				t.Errorf("want %d threads in %v", threads, after.Result)
			}
			for _, goal := range c.also {
				switch goal {
				case advice.UseAllRails:
					s.wantStriping(s.tuned(given.following(t, advice.For(setup, goal, "eth0", "eth1")), 1))
				case advice.FallBackToTCP: // from settings that allow only RDMA, which the lab lacks
					broken := tuningOf(c.settings + " UCX_TLS=rc UCX_NET_DEVICES=mlx5_0:1 FI_PROVIDER=verbs")
					s.tuned(broken.following(t, advice.For(broken.applied(recorded), goal)), 1).OK(t)
				default:
					local := tuningOf(c.settings + " " + c.local)
					s.wantTraffic(s.measure(s.tuned(local, 1).With("LAB_HOSTS=h1")), "lo")
					s.wantTraffic(s.measure(s.tuned(local.following(t, advice.For(local.applied(recorded), goal)), 1).With("LAB_HOSTS=h1")), "")
				}
			}
		})
	}
}
