package hang_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

// mixedStory has six ranks on three hosts hang in one MPI_Allreduce.
func mixedStory() *tracetest.Job {
	job := tracetest.New(6).OnHosts(3)
	for r := range job.All {
		r.Setenv("UCX_TLS", "rc,sm")
		r.Allreduce(8).At("step app.c:12").Hang()
	}
	return job
}

func leadingMismatch(t *testing.T, job *tracetest.Job, hosts ...string) report.Finding {
	t.Helper()
	f := storytest.WantKinds(t, storytest.ReportOn(t, job.Build(t)), report.ConfigMismatch)
	if f.Severity != report.Error || !slices.Equal(f.Hosts, hosts) {
		t.Errorf("want an error at %v, got %+v", hosts, f)
	}
	return f
}

func wantMismatchAtMostANote(t *testing.T, job *tracetest.Job) {
	t.Helper()
	for _, f := range storytest.ReportOn(t, job.Build(t)).Findings {
		if f.Kind == report.ConfigMismatch && f.Severity != report.Note {
			t.Errorf("the set-up is blamed: %+v", f)
		}
	}
}

func TestSettingOnOneHostLeadsAHang(t *testing.T) {
	job := mixedStory()
	job.Rank(2).Setenv("OMPI_MCA_coll", "a b")
	job.Rank(3).Setenv("OMPI_MCA_coll", "a b")
	job.Rank(0).Setenv("UCX_LOG_LEVEL", "info")
	job.Host(2).Machine.CPUModel = "Other CPU"
	f := leadingMismatch(t, job, "h2")
	storytest.WantBlame(t, f, []int32{2, 3}, "h1 and h3 (ranks 0-1,4-5): OMPI_MCA_coll not set\nh2 (ranks 2-3): OMPI_MCA_coll=a b\n", "mpirun -x 'OMPI_MCA_coll=a b'")
	if !slices.Equal(f.Waiting, []int32{0, 1, 4, 5}) || f.Call != "MPI_Allreduce" {
		t.Errorf("got %+v", f)
	}
}

func TestHardwareAloneIsASuspect(t *testing.T) {
	job := mixedStory()
	for i, driver := range []string{"mlx5_core", "mlx5_core", "mlx4_core"} {
		job.Host(i).Network = &trace.Network{Ports: []trace.RDMAPort{{Device: trace.Device{Name: "port:1", Driver: driver, Up: true}, State: "ACTIVE"}}}
	}
	job.Host(2).Machine.CPUModel = "Older CPU"
	for r := range job.All {
		r.Setup.Library = "Intel MPI"
	}
	storytest.WantBlame(t, leadingMismatch(t, job, "h3"), nil, "suspect", "CPU model: Older CPU", "NIC model: mlx4_core", "I_MPI_PLATFORM=auto")
}

func TestOtherLibraryHangsInInit(t *testing.T) {
	job := tracetest.New(3).OnHosts(3)
	job.Rank(0).Barrier().Hang()
	job.Rank(1).Barrier().Hang()
	job.Rank(2).Init.Hang()
	job.Rank(2).Setup.Version = "5.0.1"
	f := leadingMismatch(t, job, "h3")
	storytest.WantBlame(t, f, []int32{2}, "library: Open MPI 5.0.1", "rank 2 in MPI_Init", "load the same MPI library")
	if !slices.Equal(f.Waiting, []int32{0, 1}) {
		t.Errorf("waiting: %v", f.Waiting)
	}
}

func TestNoCulpritWhileAHostIsMissing(t *testing.T) {
	job := mixedStory()
	job.Rank(0).Setenv("UCX_TLS", "tcp")
	job.Host(2).Missing = true
	if f := storytest.ReportOn(t, job.Build(t)).Findings[0]; len(f.Culprits) > 0 || strings.Contains(f.Summary.String(), "probably") {
		t.Errorf("the calls are not known to match: %+v", f)
	}
}

func TestDifferencesThatExplainNoHang(t *testing.T) {
	logging := mixedStory()
	logging.Rank(0).Setenv("UCX_LOG_LEVEL", "info")
	logging.Rank(0).Setenv("I_MPI_FABRICS", "ofi") // of another library
	logging.Rank(0).Setenv("UCX_HOME", "/opt/ucx")
	logging.Host(1).Machine.Kernel = "6.2.0"
	wantMismatchAtMostANote(t, logging)

	deadlock := tracetest.New(2).OnHosts(2)
	deadlock.Rank(0).Recv(1, 0, 8).Hang()
	deadlock.Rank(1).Recv(0, 0, 8).Hang()
	deadlock.Rank(1).Setenv("UCX_TLS", "tcp")
	wantMismatchAtMostANote(t, deadlock)

	uninvolved := tracetest.New(3).OnHosts(3)
	uninvolved.Rank(0).Send(1, 0, 1<<20).Hang()
	uninvolved.Rank(1).Recv(0, 0, 1<<20).Hang()
	uninvolved.Rank(2).Setenv("UCX_TLS", "tcp")
	wantMismatchAtMostANote(t, uninvolved)
}

func wantNoMismatch(t *testing.T, job *tracetest.Job) {
	t.Helper()
	storytest.WantKinds(t, storytest.ReportOn(t, job.Build(t)), report.UnexplainedStall)
}

func TestADifferenceByDesignIsNoMismatch(t *testing.T) {
	for _, name := range strings.Fields(`UCX_NET_DEVICES FI_VERBS_IFACE FI_TCP_IFACE FI_CXI_DEVICE_NAME FI_OPX_HFI_UNIT HFI_UNIT PSM3_NIC
		OMPI_MCA_btl_tcp_if_include OMPI_MCA_btl_openib_if_include UCX_IB_GID_INDEX UCX_TCP_PORT_RANGE UCX_LOG_FILE OMP_PLACES
		OMPI_MCA_hwloc_base_cpu_set OMPI_MCA_opal_cuda_support MV2_IBA_HCA MV2_CPU_MAPPING I_MPI_PIN_PROCESSOR_LIST I_MPI_OFFLOAD_CELL_LIST`) {
		t.Run(name, func(t *testing.T) {
			job := mixedStory()
			for r := range job.All {
				r.Setup.Library = "a library that reads them all"
				r.Setenv(name, strconv.Itoa(r.ID/2))
			}
			wantNoMismatch(t, job)
		})
	}
}

func TestAnUnknownSettingIsASuspectOnlyIfItGoesWithTheHost(t *testing.T) {
	with := func(value func(rank int) int) *tracetest.Job {
		job := mixedStory()
		for r := range job.All {
			r.Setenv("UCX_NOVELTY", strconv.Itoa(value(r.ID)))
		}
		return job
	}
	wantNoMismatch(t, with(func(rank int) int { return rank % 2 }))
	storytest.WantBlame(t, leadingMismatch(t, with(func(rank int) int { return rank / 4 }), "h3"), nil, "not certain")
}

func TestProgramsOfOneJobMayDifferButNotInProtocols(t *testing.T) {
	coupled := func(name string) *tracetest.Job {
		job := mixedStory()
		for _, r := range []*tracetest.Rank{job.Rank(4), job.Rank(5)} {
			r.Edit = func(r *trace.Rank) { r.Program = "ocean" }
			r.Setenv(name, "8")
		}
		return job
	}
	wantNoMismatch(t, coupled("OMP_NUM_THREADS"))
	storytest.WantBlame(t, leadingMismatch(t, coupled("OMPI_MCA_btl_tcp_eager_limit"), "h3"), []int32{4, 5})
}

func TestTransportsNeedOnlyMeet(t *testing.T) {
	with := func(list string) *tracetest.Job {
		job := mixedStory()
		job.Rank(5).Setenv("UCX_TLS", list)
		return job
	}
	wantNoMismatch(t, with("sm,rc_x,cuda_copy"))
	wantMismatchAtMostANote(t, with("rc,tcp"))
	storytest.WantBlame(t, leadingMismatch(t, with("tcp,sm"), "h3"), []int32{5}, "UCX_TLS=tcp,sm")
}

func TestDevicesOnDifferentFabricsCannotMeet(t *testing.T) {
	with := func(device string) *tracetest.Job {
		job := mixedStory()
		for r := range job.All {
			job.Host(r.ID / 2).Network = &trace.Network{NICs: []trace.NIC{{Device: trace.Device{Name: "eth0"}}}, Ports: []trace.RDMAPort{
				{Device: trace.Device{Name: "mlx5_0:1", Up: true}, LinkLayer: "InfiniBand"}, {Device: trace.Device{Name: "mlx5_1:1", Up: true}, LinkLayer: "InfiniBand"},
			}}
			r.Setenv("UCX_NET_DEVICES", "mlx5_0:1")
		}
		job.Rank(5).Setenv("UCX_NET_DEVICES", device)
		return job
	}
	wantNoMismatch(t, with("mlx5_1:1"))
	storytest.WantBlame(t, leadingMismatch(t, with("eth0"), "h3"), []int32{5})
}

func TestADifferenceDoesNotExplainACallThatHadWorked(t *testing.T) {
	after := func(bytes int64) *tracetest.Job {
		job := tracetest.New(2).OnHosts(2)
		job.Rank(1).Setenv("UCX_RNDV_THRESH", "1024")
		for r := range job.All {
			for range 20 {
				r.Allreduce(bytes).At("step app.c:12")
			}
			r.Allreduce(4096).At("step app.c:12").Hang()
		}
		return job
	}
	f := storytest.WantKinds(t, storytest.ReportOn(t, after(4096).Build(t)), report.UnexplainedStall, report.ConfigMismatch)
	storytest.WantBlame(t, f, nil, "differ in UCX_RNDV_THRESH, but the same calls had completed before")
	leadingMismatch(t, after(8), "h2")
}
