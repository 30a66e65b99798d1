package launch

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mpitrace/shim/config"
)

const ours = "/opt/" + preloadName

func TestArguments(t *testing.T) {
	for line, want := range map[string]string{
		"mpirun env A=1 LD_PRELOAD=t.so app":  "mpirun env A=1 LD_PRELOAD=@:t.so app",
		"mpiexec -genv LD_PRELOAD t.so app":   "mpiexec -genv LD_PRELOAD @:t.so app",
		"mpirun app LD_PRELOAD=t.so":          "mpirun app LD_PRELOAD=t.so",
		"srun --export=NONE ./app":            "srun --export=LD_PRELOAD=@,MPITRACE_RECORDING ./app",
		"srun --export=ALL,A=1 ./app":         "srun --export=ALL,A=1 ./app",
		"srun --export=ALL,LD_PRELOAD=t ./ap": "srun --export=ALL,LD_PRELOAD=@:t ./ap",
		"srun -n 2 ./app --export=csv":        "srun -n 2 ./app --export=csv",
		"srun -n 2 app --export=csv":          "srun -n 2 app --export=csv",
	} {
		got := injection{preload: ours}.arguments(strings.Fields(line))
		if !slices.Equal(got, strings.Fields(strings.ReplaceAll(want, "@", ours))) {
			t.Errorf("%s became %s", line, got)
		}
	}
}

func TestAnInnerRecordingReplacesAnOuter(t *testing.T) {
	user := environment{"LD_PRELOAD=a.so b.so", "OMPI_MCA_orte_fork_agent=numactl -l"}
	outer := injection{"/old/" + preloadName, config.Recording{Run: "outer"}}
	inner := injection{ours, config.Recording{Run: "inner"}}
	got, want := inner.remote(outer.remote(user)), inner.remote(user)
	for _, name := range []string{"LD_PRELOAD", "OMPI_MCA_orte_fork_agent", config.Variable} {
		if got.get(name) != want.get(name) {
			t.Errorf("%s is %q, want %q", name, got.get(name), want.get(name))
		}
	}
}

func TestExecPrefixSurvivesRemoteShells(t *testing.T) {
	in := injection{filepath.Join(t.TempDir(), `it's-"é"!%d\*.so`), config.Recording{Parts: "/a b/$c/`d`"}}
	if err := os.WriteFile(in.preload, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	prefix := in.execPrefix("")
	if received, err := exec.Command("sh", "-c", `printf %s "`+prefix+`"`).Output(); err != nil || string(received) != prefix {
		t.Fatalf("a shell turns %q into %q (%v)", prefix, received, err)
	}
	argv := append(strings.Split(prefix, " "), "printenv", "LD_PRELOAD", config.Variable)
	rank := exec.Command(argv[0], argv[1:]...)
	rank.Env = []string{"LD_PRELOAD=/site/" + preloadName + ":libm.so.6"}
	got, err := rank.Output()
	if want := in.preload + ":libm.so.6\n" + in.recording.Encode() + "\n"; err != nil || string(got) != want {
		t.Errorf("the rank has %q, want %q (%v)", got, want, err)
	}
}
