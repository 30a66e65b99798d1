package compare_test

import (
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
)

func TestSettingOnOneHostHangsTheJob(t *testing.T) {
	lab := mpitest.NewLab(t, 2, 1)
	for _, c := range []struct {
		lib      *mpitest.Library
		settings []string
	}{
		{mpitest.IntelMPI, []string{"I_MPI_PLATFORM=auto"}},
		{mpitest.IntelMPI, []string{"I_MPI_ADJUST_ALLREDUCE=8"}},
		{mpitest.OpenMPI4, []string{"OMPI_MCA_coll_tuned_use_dynamic_rules=1", "OMPI_MCA_coll_tuned_allreduce_algorithm=1"}},
	} {
		t.Run(c.settings[0], func(t *testing.T) {
			lab.Do(t, append([]string{"setenv", "h2"}, c.settings...)...)
			job := lab.Mpirun(t, c.lib, 2, c.lib.Compile(t, "examples/mismatch.c"))
			run := job.Traced(t, "--stall-after", "3s", "--kill-on-stall").Run(t)
			run.WantStatus(t, 124).WantOutput(t, c.settings...)
			f := run.Analyze(t).WantOutcome(t, "hung").WantFirst(t, "config-mismatch").WantHost(t, "h2").WantCulprits(t, 1).WantText(t, c.settings...)
			if shown := strings.Count(f.Evidence[0], "not set"); f.Severity != "error" || shown != len(c.settings) {
				t.Errorf("want an error with just what differs: %v", f)
			}
			cured := job.With(c.settings...).Traced(t).OK(t)
			cured.Analyze(t).WantHealthy(t, mpitest.UnderLoad()...).WantNone(t, "config-mismatch")
		})
	}
}

// What launchers assign per rank and host is no difference, and their secrets stay out of the trace.
func TestLikeHostsDoNotDiffer(t *testing.T) {
	lab := mpitest.NewLab(t, 2, 1)
	for _, lib := range []*mpitest.Library{mpitest.OpenMPI4, mpitest.OpenMPI5, mpitest.MPICH5, mpitest.MVAPICH, mpitest.IntelMPI} {
		t.Run(lib.Name, func(t *testing.T) {
			run := lab.Mpirun(t, lib, 3, lib.Compile(t, "examples/sendrecv.c"), "1").With("FI_SITE_TOKEN=hush", "OMPI_MCA_site_key=hush", "MPICH_CC=cc").Traced(t).OK(t)
			run.Analyze(t).WantHealthy(t, mpitest.UnderLoad()...).WantNone(t, "config-mismatch")
			dump := mpitest.Mpitrace(t, "dump", run.Trace()).OK(t).WantOutput(t, "eth0").Stdout
			for _, secret := range []string{"hush", "SITE_TOKEN", "site_key", "precondition", "UUID"} {
				if strings.Contains(dump, secret) {
					t.Errorf("the trace holds %q", secret)
				}
			}
		})
	}
}

func TestDifferenceInAHealthyRunIsANote(t *testing.T) {
	lab, lib := mpitest.NewLab(t, 2, 1), mpitest.OpenMPI4
	lab.Do(t, "setenv", "h2", "OMPI_MCA_btl_tcp_sndbuf=1000000")
	report := mpitest.Analyze(t, record(t, lab.Mpirun(t, lib, 2, lib.Compile(t, "examples/mismatch.c")))).WantHealthy(t, mpitest.UnderLoad()...)
	if f := report.Want(t, "config-mismatch").WantText(t, "h2 (rank 1): OMPI_MCA_btl_tcp_sndbuf=1000000"); f.Severity != "note" {
		t.Errorf("want a note: %v", f)
	}
}
