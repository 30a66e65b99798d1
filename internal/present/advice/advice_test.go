package advice

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
)

func TestForFallsBackOnGeneralAdvice(t *testing.T) {
	if got := For("Open MPI", nil, UseInterfaces, "eth1"); !slices.Equal(got, []string{"mpirun --mca btl_tcp_if_include eth1 ..."}) {
		t.Error(got)
	}
	if got := For("Some MPI", nil, UseInterfaces, "eth1"); !slices.Equal(got, []string{"restrict the library to eth1"}) {
		t.Error(got)
	}
	if got := For("MPICH", nil, SameSettings, "A=1", "B=2"); !slices.Equal(got, []string{"mpiexec -genv A=1 -genv B=2 ..."}) {
		t.Error(got)
	}
	if got := For("MPICH", nil, SameTuning); got != nil {
		t.Error(got)
	}
}

func TestWhatIsSetIsNotAdvised(t *testing.T) {
	for _, c := range []struct {
		library  string
		goal     Goal
		settings string
		want     string // a part of the advice, or empty for none
	}{
		{openMPI, YieldWhenIdle, "OMPI_MCA_mpi_yield_when_idle=true", ""},
		{openMPI, YieldWhenIdle, "OMPI_MCA_mpi_yield_when_idle=0", "mpi_yield_when_idle 1"},
		{openMPI, UseSharedMemory, "OMPI_MCA_btl=tcp,sm,self", ""},
		{openMPI, UseSharedMemory, "OMPI_MCA_btl=tcp,self", "self,vader,tcp"},
		{openMPI, UseInterfaces, "OMPI_MCA_btl_tcp_if_include=eth1,eth0", ""},
		{openMPI, UseInterfaces, "OMPI_MCA_btl_tcp_if_include=eth0", "eth0,eth1"},
		{openMPI, BindToCores, "OMPI_MCA_hwloc_base_binding_policy=core OMPI_MCA_rmaps_base_mapping_policy=core", ""},
		{openMPI, UseAllRails, "OMPI_MCA_btl_tcp_if_include=eth0,eth1 OMPI_MCA_btl_tcp_bandwidth=1", "no btl_tcp_bandwidth"},
		{openMPI, UseAllRails, "OMPI_MCA_btl_tcp_if_include=eth0,eth1 UCX_NET_DEVICES=eth0,eth1 UCX_MAX_RNDV_RAILS=2", ""},
		{mpich, UseInterfaces, "FI_TCP_IFACE=eth0,eth1", ""},
		{intel, SameTuning, "I_MPI_PLATFORM=auto", ""},
		{intel, BindToCores, "I_MPI_PIN=on", "I_MPI_PIN_DOMAIN=core"},
		{cray, UseAllRails, "", ""},
		{cray, UseAllRails, "MPICH_OFI_NIC_POLICY=USER", "unset"},
	} {
		settings := map[string]string{}
		for setting := range strings.FieldsSeq(c.settings) {
			name, value, _ := strings.Cut(setting, "=")
			settings[name] = value
		}
		if got := For(c.library, settings, c.goal, "eth0,eth1"); (len(got) == 0) != (c.want == "") || !strings.Contains(strings.Join(got, ""), c.want) {
			t.Errorf("%s with %s: got %q, want %q", c.library, c.settings, got, c.want)
		}
	}
}

// Each library must know every setting that is advised for it.
func TestSettingsExist(t *testing.T) {
	output := func(args ...string) string {
		mpitest.NeedProgram(t, args[0])
		return mpitest.Command(args...).OK(t).Stdout
	}
	ucx := output(mpitest.Tool("mpich5", "bin/ucx_info"), "-c")
	mpitest.NeedProgram(t, mpitest.Tool("impi", "bin/impi_info"))
	intelLibrary, err := os.ReadFile(mpitest.Tool("impi", "lib/libmpi.so.12"))
	mpitest.Must(t, err)
	ompiInfo := func(program string) string { return output(program, "--all", "--parsable") + ucx }
	for library, listings := range map[string][]string{
		openMPI: {ompiInfo("ompi_info"), ompiInfo(mpitest.Tool("ompi5", "bin/ompi_info"))},
		mpich:   {output(mpitest.Tool("mpich5", "bin/mpivars")) + ucx},
		mvapich: {output(mpitest.Tool("mvapich", "bin/mpivars")) + ucx},
		intel:   {output(mpitest.Tool("impi", "bin/impi_info"), "-a") + string(intelLibrary)},
	} {
		// libfabric's names are made at run time, so no listing has them.
		setting := regexp.MustCompile(`\b(btl_|mpi_|I_MPI_|MPIR_CVAR_|UCX_)\w+`)
		for _, row := range table {
			for _, name := range setting.FindAllString(row[library], -1) {
				for _, listing := range listings {
					if !strings.Contains(listing, strings.TrimPrefix(name, "I_MPI")) {
						t.Errorf("%s does not know %s", library, name)
					}
				}
			}
		}
	}
}
