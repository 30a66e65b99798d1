package advice

import (
	"strings"
	"testing"

	"mpitrace/trace"
)

// setupOf takes "LIBRARY[/VERSION[/LAYER[/PROVIDER or BTL]]]" and assignments.
func setupOf(job, settings string) *trace.Setup {
	parts := strings.Split(job+"///", "/")
	setup := &trace.Setup{Library: parts[0], Version: parts[1], Settings: map[string]string{}}
	if setup.Transport.Layer = trace.Layer(parts[2]); setup.Transport.Layer == ob1 {
		setup.Transport.BTLs = []string{parts[3]}
	} else {
		setup.Transport.Provider = parts[3]
	}
	for setting := range strings.FieldsSeq(settings) {
		name, value, _ := strings.Cut(setting, "=")
		setup.Settings[name] = value
	}
	return setup
}

func TestAdviceFitsLibraryAndLayer(t *testing.T) {
	for _, c := range []struct {
		job, settings string
		goal          Goal
		arguments     string
		want          string
	}{
		{"Open MPI/4/ob1/tcp", "", UseInterfaces, "eth1", "mpirun --mca btl_tcp_if_include eth1 ..."},
		{"Open MPI/4/UCX", "", UseInterfaces, "eth1", "mpirun -x UCX_NET_DEVICES=eth1 ..."},
		{"Open MPI/5/OFI/tcp", "", UseInterfaces, "eth1 eth2", "mpirun -x FI_TCP_IFACE=eth1 ..."},
		{"Open MPI/5", "OMPI_MCA_pml=ucx", UsePorts, "mlx5_1:1", "mpirun -x UCX_NET_DEVICES=mlx5_1:1 ..."},
		{"Open MPI/4/ob1/openib", "", WaitLongerForAcks, "", "mpirun --mca btl_openib_ib_timeout 22 ..."},
		{"Open MPI/4/ob1/tcp", "", WaitLongerForAcks, "", ""},
		{"Open MPI/4/UCX", "", ProgressInBackground, "", ""},
		{"Open MPI/4/PSM2", "", UsePorts, "hfi1_1:1", "mpirun -x HFI_UNIT=1 ..."},
		{"Open MPI/5/ob1/tcp", "", UseRDMA, "rdmap0s6:1", "mpirun --mca pml cm --mca mtl ofi -x FI_PROVIDER=efa ..."},
		{"Open MPI/5/UCX", "UCX_TLS=tcp", UseRDMA, "mlx5_0:1", "mpirun --mca pml ucx -x UCX_NET_DEVICES=mlx5_0:1 ... and without UCX_TLS"},
		{"MPICH/4/UCX", "UCX_TLS=tcp,self", UseSharedMemory, "", "run without UCX_TLS"},
		{"MPICH/3/ch3", "", UseInterfaces, "ib0", "export MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE=ib0"},
		{"MPICH/4/UCX", "", UseInterfaces, "a;b", "export UCX_NET_DEVICES='a;b'"},
		{"MVAPICH/2.3.7", "", UseAllRails, "mlx5_0:1 mlx5_1:1", "on mrail, export MV2_IBA_HCA=mlx5_0:mlx5_1 MV2_NUM_HCAS=2"},
		{"MVAPICH/2.3.7/mrail", "MV2_USE_SHARED_MEM=0", UseSharedMemory, "", "export MV2_USE_SHARED_MEM=1"},
		{"MVAPICH/2.3.7", "", ShowSettings, "", "export MV2_SHOW_ENV_INFO=2"},
		{"MVAPICH/2.3.7", "", Unbind, "", "export MV2_ENABLE_AFFINITY=0"},
		{"MVAPICH/4.1/UCX", "", ProgressInBackground, "", "export MVP_ASYNC_PROGRESS=1"},
		{"Intel MPI/2021/OFI/mlx", "", UsePorts, "mlx5_1:1", "export UCX_NET_DEVICES=mlx5_1:1"},
		{"Intel MPI/2021/OFI/mlx", "I_MPI_OFI_PROVIDER=mlx", FallBackToTCP, "", "export FI_PROVIDER=tcp and without I_MPI_OFI_PROVIDER"},
		{"Intel MPI/2021/OFI", "FI_PROVIDER=psm3", UsePorts, "irdma0:1", "export PSM3_NIC=irdma0"},
		{"Cray MPICH/8/OFI/cxi", "MPICH_OFI_NIC_POLICY=USER", UseAllRails, "cxi0 cxi1", "run without MPICH_OFI_NIC_POLICY"},
		{"MPICH", "", SameSettings, "A=1 B=2", "mpiexec -genv A=1 -genv B=2 ..."},
		{"MPICH", "", SameTuning, "", ""},

		// What has no setting gets general words.
		{"Some MPI", "", UseInterfaces, "eth1", "restrict the library to eth1"},
		{"MPICH/4/OFI/tcp", "", AvoidInterfaces, "eth1", "keep the library off eth1"},

		// An unknown layer is not guessed.
		{"MPICH", "", UseInterfaces, "eth1", "on UCX, export UCX_NET_DEVICES=eth1; on libfabric's tcp, export FI_TCP_IFACE=eth1"},
		{"Open MPI", "OMPI_MCA_pml=^ucx", ProgressInBackground, "", "on ob1, mpirun --mca btl_tcp_progress_thread 1 ..."},
		{"MPICH", "", ProgressInBackground, "", "export MPIR_CVAR_ASYNC_PROGRESS=1"},
		{"Intel MPI/2021/OFI", "", WaitLongerForAcks, "", "on libfabric's mlx, export UCX_RC_TIMEOUT=4s; on libfabric's psm3, export PSM3_QP_TIMEOUT=2147483"},

		// What is set is not advised.
		{"Open MPI", "OMPI_MCA_mpi_yield_when_idle=true", YieldWhenIdle, "", ""},
		{"Open MPI", "OMPI_MCA_mpi_yield_when_idle=0", YieldWhenIdle, "", "mpirun --mca mpi_yield_when_idle 1 ..."},
		{"Open MPI", "OMPI_MCA_hwloc_base_binding_policy=core OMPI_MCA_rmaps_base_mapping_policy=core", BindToCores, "", ""},
		{"Open MPI/5/ob1", "OMPI_MCA_btl=tcp,sm,self", UseSharedMemory, "", ""},
		{"Open MPI/5/ob1", "OMPI_MCA_btl_tcp_if_include=eth1,eth0", UseInterfaces, "eth0 eth1", ""},
		{
			"Open MPI/5/ob1", "OMPI_MCA_btl_tcp_if_include=eth0,eth1 OMPI_MCA_btl_tcp_bandwidth_eth1=1", UseAllRails, "eth0 eth1",
			"mpirun --mca btl_tcp_if_include eth0,eth1 ... and without btl_tcp_bandwidth_eth1",
		},
		{"MPICH/4/UCX", "UCX_NET_DEVICES=a:1,b:1 UCX_MAX_RNDV_RAILS=2", UseAllRails, "a:1 b:1", ""},
		{"MVAPICH/4.1", "MPICH_ASYNC_PROGRESS=1", ProgressInBackground, "", ""},
		{"Intel MPI", "I_MPI_PLATFORM=auto", SameTuning, "", ""},
		{"Intel MPI", "I_MPI_PIN=on", BindToCores, "", "export I_MPI_PIN=1 I_MPI_PIN_DOMAIN=core"},
		{"Cray MPICH", "", UseAllRails, "cxi0 cxi1", ""},
	} {
		if got := strings.Join(For(setupOf(c.job, c.settings), c.goal, strings.Fields(c.arguments)...), "\n"); got != c.want {
			t.Errorf("%s with %q:\n got %s\nwant %s", c.job, c.settings, got, c.want)
		}
	}
}

func TestSrunGetsNoFlagsOfMpirun(t *testing.T) {
	host := &trace.Host{Placement: &trace.Placement{Launcher: "Slurm"}}
	got := OnHost(host, setupOf("Open MPI/5/ob1/tcp", ""), UseRDMA, "mlx5_0:1")
	if want := "export OMPI_MCA_pml=ucx UCX_NET_DEVICES=mlx5_0:1"; len(got) != 1 || got[0] != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

// Only the newest versions of UCX take a list of devices to leave out.
func TestAPortIsAvoidedByNamingTheOthers(t *testing.T) {
	host := &trace.Host{Network: &trace.Network{Ports: []trace.RDMAPort{
		{Device: trace.Device{Name: "mlx5_0:1", Up: true}}, {Device: trace.Device{Name: "mlx5_1:1", Up: true}}, {Device: trace.Device{Name: "mlx5_2:1"}},
	}}}
	got := OnHost(host, setupOf("MPICH/4/UCX", ""), AvoidPorts, "mlx5_0:1")
	if want := "export UCX_NET_DEVICES=mlx5_1:1"; len(got) != 1 || got[0] != want {
		t.Errorf("got %q, want %s", got, want)
	}
}
