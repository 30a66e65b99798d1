package export_test

import (
	"os"
	"path/filepath"
	"testing"

	"mpitrace/internal/test/mpitest"
	"mpitrace/internal/test/otf2test"
	"mpitrace/trace"
)

func TestOTF2OfEveryFamilyOfCalls(t *testing.T) {
	for _, program := range []struct {
		source string
		ranks  int
	}{{"point_to_point.c", 2}, {"collectives.c", 3}, {"communicators.c", 3}, {"one_sided.c", 2}, {"files.c", 2}} {
		t.Run(program.source, func(t *testing.T) {
			lib := mpitest.MPICH4
			run := lib.Mpirun(t, program.ranks, lib.Compile(t, "testdata/programs/"+program.source, "-DPERSISTENT")).Traced(t).OK(t)
			opened, err := trace.Open(run.Trace())
			mpitest.Must(t, err)
			defer opened.Close()
			archive := otf2test.Read(t, exportFile(t, "otf2", run.Trace()))
			archive.WantCounts(t, opened.Jobs[0])
			archive.WantMatched(t)
		})
	}
}

func TestOTF2ReplacesOnlyItsOwnFiles(t *testing.T) {
	dir, run := mpitest.Dir(t), pingPong(t, 1)
	for anchor, flags := range map[string][]string{
		"run-otf2/traces.otf2": nil, "folder/traces.otf2": {"-o", "folder"}, "named.otf2": {"-o", "named.otf2"},
	} {
		for range 2 {
			export(t, "otf2", run, flags...).In(dir).OK(t).WantOutput(t, "wrote "+anchor)
		}
		otf2test.Print(t, filepath.Join(dir, anchor), "--silent")
	}
	mine := filepath.Join(dir, "solver") // a program, where the archive would have its folder
	mpitest.Must(t, os.WriteFile(mine, []byte("mine"), 0o600))
	export(t, "otf2", run, "-o", "solver.otf2").In(dir).Run(t).WantStatus(t, 2).WantOutput(t, "won't replace solver")
	if left, _ := filepath.Glob(mine + ".*"); len(left) > 0 {
		t.Errorf("a refused export left %q", left)
	}
	if content, err := os.ReadFile(mine); string(content) != "mine" {
		t.Errorf("the file now has %q, %v", content, err)
	}
	export(t, "otf2", run, "--max-spans", "100").In(dir).Run(t).WantStatus(t, 2).WantOutput(t, "holds every call")
}
