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
	if got := For("Open MPI", UseInterfaces, "eth1"); !slices.Equal(got, []string{"mpirun --mca btl_tcp_if_include eth1 ..."}) {
		t.Error(got)
	}
	if got := For("Some MPI", UseInterfaces, "eth1"); !slices.Equal(got, []string{"restrict the library to eth1"}) {
		t.Error(got)
	}
	if got := For("MPICH", SameSettings, "A=1", "B=2"); !slices.Equal(got, []string{"mpiexec -genv A=1 -genv B=2 ..."}) {
		t.Error(got)
	}
	if got := For("MPICH", SameTuning); got != nil {
		t.Error(got)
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
