// Package arm64 runs the arm64 build on an emulated host, and reads its traces on this one.
package arm64

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
)

const (
	program  = "testdata/programs/foreign.c"
	compiler = "aarch64-linux-gnu-gcc"
)

// The first job hangs until the guest's own analysis shows the stack's lines, and then ends well.
const jobs = `export UCX_TLS=self,sm OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_plm=isolated
export PATH=$PWD/bin:$PATH MPITRACE_KEEP_FREE=1M
mpitrace -o resumed.trace --stall-after 2s --sample 20 -- mpirun.openmpi --oversubscribe -n 2 ./openmpi hang &>resumed.log &
alive() { kill -0 $! && ((SECONDS < 300)) || { cat resumed.log hung.json; exit 1; }; }
until grep -q 'no progress' resumed.log; do alive && sleep 0.5; done
shown() { for line; do grep -qF "$line" hung.json || return; done; }
until mpitrace analyze --json resumed.trace >hung.json; shown '%s' '%s'; do alive && sleep 1; done
touch stop && wait $! || exit
mpitrace -o crashed.trace --sample 0 -- mpirun.mpich -n 2 ./mpich crash
exit 0
`

func line(t *testing.T, mark string) string { return mpitest.MarkedLine(t, program, mark) }

// stage returns a folder with the product and the program, whose return addresses are signed.
func stage(t *testing.T) string {
	mpitest.NeedProgram(t, "qemu-system-aarch64")
	mpitest.NeedProgram(t, compiler)
	_, err := os.Stat(mpitest.Tool("arm64", "root.cpio"))
	mpitest.Need(t, err == nil, "the arm64 guest is missing (see scripts/setup.sh)")

	dir, usr := mpitest.Dir(t), mpitest.Tool("arm64", "sysroot", "usr")
	mpitest.Command("make", "-s", "build-arm64").In(mpitest.Path(".")).Within(15 * time.Minute).OK(t)
	mpitest.Command("cp", "-r", "bin", "lib", dir).In(mpitest.Path("build/arm64")).OK(t)
	lib := filepath.Join(usr, "lib/aarch64-linux-gnu")
	for name, flags := range map[string][]string{
		"openmpi": {"-I" + lib + "/openmpi/include", lib + "/libmpi.so.40"},
		"mpich":   {"-I" + usr + "/include/aarch64-linux-gnu/mpich", lib + "/libmpich.so.12"},
	} {
		mpitest.Command(compiler, "-g", "-O1", "-mbranch-protection=standard", "-Wl,--allow-shlib-undefined", "-o", name, mpitest.Path(program)).
			Arg(flags...).In(dir).OK(t)
	}
	return dir
}

func TestJobsOnArm64(t *testing.T) {
	dir := stage(t)
	stack := fmt.Sprintf(`"relax (%s)","main (%s)"`, line(t, "hang"), line(t, "calls relax"))
	site := fmt.Sprintf(`"site":"main (%s)"`, line(t, "barrier"))
	mpitest.Must(t, os.WriteFile(filepath.Join(dir, "jobs.sh"), fmt.Appendf(nil, jobs, stack, site), 0o644))
	mpitest.Command(mpitest.Path("scripts/vm-arm64.sh"), "jobs.sh").With("VM_TIMEOUT=480").In(dir).Within(9 * time.Minute).OK(t)
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(dir, name))
		mpitest.Must(t, err)
		return string(text)
	}

	var hung mpitest.Report
	mpitest.Must(t, json.Unmarshal([]byte(read("hung.json")), &hung))
	hung.WantFirst(t, "rank-outside-mpi").WantCulprits(t, 1)

	resumed := mpitest.Analyze(t, filepath.Join(dir, "resumed.trace")).WantOutcome(t, "completed")
	if reduce := resumed.Function("MPI_Reduce"); reduce.Calls != 2000 || resumed.Lost != 0 || resumed.Function("MPI_Sendrecv").Calls != 2 {
		t.Errorf("want every call of both ranks in %v", resumed)
	}
	if log := read("resumed.log"); !strings.Contains(log, "sum 1\n") {
		t.Errorf("want the right sum in %s", log)
	}

	crashed := mpitest.Analyze(t, filepath.Join(dir, "crashed.trace"))
	crashed.WantFirst(t, "rank-exited").WantCulprits(t, 1).WantText(t, "SIGSEGV", "null pointer", line(t, "crash"))
	if caller := line(t, "calls store"); !strings.Contains(crashed.JSON, caller) {
		t.Errorf("want the caller, %s, in the stack in %s", caller, crashed.JSON)
	}
}
