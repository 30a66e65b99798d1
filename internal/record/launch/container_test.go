package launch

import (
	"strings"
	"testing"
)

func TestOnlyCommandsThatStartAContainerGainBinds(t *testing.T) {
	for command, want := range map[string]int{ // zero for none
		"apptainer exec image.sif ./solver":  1,
		"apptainer -q --nocolor run run":     3,
		"apptainer -c test shell image.sif":  3,
		"apptainer --config=site.conf test":  2,
		"apptainer build test solver.def":    0,
		"apptainer instance run image.sif a": 0,
		"apptainer help exec":                0,
		"apptainer --config":                 0,
		"apptainer":                          0,
	} {
		if at, found := findAction(strings.Fields(command)); found != (want > 0) || (found && at != want) {
			t.Errorf("%s: got %d, %v; want %d", command, at, found, want)
		}
	}
}

func TestOnlyTheRuntimesOwnOptionsRefuseBinds(t *testing.T) {
	for command, takes := range map[string]bool{
		"exec image.sif ./solver -w":               true,
		"exec --writable-tmpfs image.sif ./solver": true,
		"exec --bind /data -ew image ./solver":     false,
		"exec --writable image ./solver":           false,
		"exec instance://solver ./solver":          false,
	} {
		options, image := splitAtImage(strings.Fields(command)[1:])
		if err := takesBinds(options, image, nil); (err == nil) != takes {
			t.Errorf("%s: got %v", command, err)
		}
	}
}

func TestATrialNeverGetsTheProgram(t *testing.T) {
	for words, want := range map[string]string{
		"image ./solver -B x":                       "image",
		"-e image ./solver":                         "-e image",
		"-eB /data --pwd /data image ./solver":      "-eB /data --pwd /data image",
		"-B/data/S --env=A=B image ./solver":        "-B/data/S --env=A=B image",
		"--overlay rw.img --sharens --nv image run": "--nv image",
		"--unknown value image ./solver":            "--unknown value",
		"--bind":                                    "--bind ",
	} {
		options, image := splitAtImage(strings.Fields(words))
		if got := strings.Join(append(options, image), " "); got != want {
			t.Errorf("%s: got %q, want %q", words, got, want)
		}
	}
}
