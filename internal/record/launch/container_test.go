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
		if err := takesBinds(strings.Fields(command), nil); (err == nil) != takes {
			t.Errorf("%s: got %v", command, err)
		}
	}
}
