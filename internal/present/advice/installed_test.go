package advice

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
)

// Each library must know every setting that is advised for it, also for hardware that is not here.
func TestSettingsExist(t *testing.T) {
	output := func(args ...string) string {
		mpitest.NeedProgram(t, args[0])
		return mpitest.Command(args...).OK(t).Stdout
	}
	file := func(path ...string) string {
		text, err := os.ReadFile(mpitest.Tool(path...))
		mpitest.Must(t, err)
		return string(text)
	}
	intelInfo := output(mpitest.Tool("impi", "bin/impi_info"), "-a")
	below := output(mpitest.Tool("mpich5", "bin/ucx_info"), "-c", "-f") + output(mpitest.Tool("mvapich", "bin/fi_info"), "-e") +
		file("impi", "lib/libpsm3-fi.so") + file("impi", "lib/libpsmx2-fi.so")
	ompi4 := output("ompi_info", "--all", "--parsable")
	for job, listing := range map[string]string{
		"Open MPI/4/ob1/openib": ompi4,
		"Open MPI/4":            ompi4,
		"Open MPI/5":            output(mpitest.Tool("ompi5", "bin/ompi_info"), "--all", "--parsable"),
		"MPICH/5/ch3":           output(mpitest.Tool("mpich5", "bin/mpivars")),
		"MPICH/5":               output(mpitest.Tool("mpich5", "bin/mpivars")),
		"MPICH/5/OFI/verbs":     output(mpitest.Tool("mpich5", "bin/mpivars")),
		"MVAPICH/4":             file("mvapich", "lib/libmpi.so"),
		"Intel MPI/2021":        intelInfo + file("impi", "lib/libmpi.so.12"),
	} {
		setting := regexp.MustCompile(`\b(btl_|mpi_|I_MPI_|MPIR_CVAR_|MVP_|UCX_|FI_|PSM3_)\w+`)
		names := map[string]bool{}
		for goal := range EagerLimit + 1 {
			for _, device := range []string{"eth0", "mlx5_0:1", "cxi0"} {
				for _, name := range setting.FindAllString(strings.Join(For(setupOf(job, ""), goal, device), ""), -1) {
					names[name] = true
				}
			}
		}
		if len(names) < 3 {
			t.Errorf("%s is only told of %v", job, names)
		}
		for name := range names {
			if !strings.Contains(listing, strings.TrimPrefix(name, "I_MPI")) && !strings.Contains(below, name) {
				t.Errorf("%s does not know %s", job, name)
			}
		}
	}
}
