package hangs

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"mpitrace/internal/test/mpitest"
)

var (
	firstSeed = flag.Uint64("first-seed", 0, "the seed of the first random program")
	seeds     = flag.Uint64("seeds", uint64(len(faults)), "how many random programs to run")
)

func TestRandomPrograms(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		// Each round of the faults swaps the libraries.
		p, lib := generate(seed), libraries[(seed+seed/uint64(len(faults)))%2]
		t.Run(fmt.Sprint(seed, "/correct/", lib), func(t *testing.T) {
			t.Parallel()
			result := runSource(t, lib, p.ranks, p.correct, "--stall-after", "1s").WantStatus(t, 0)
			wantNoAlarm(t, result)
		})
		t.Run(fmt.Sprint(seed, "/", p.fault.name, "/", lib), func(t *testing.T) {
			t.Parallel()
			result := runSource(t, lib, p.ranks, p.faulty, "--stall-after", "2s", "--kill-on-stall")
			f := result.Analyze(t).WantFirst(t, p.fault.kinds...)
			if f.Severity != "error" || !slices.Contains(f.Culprits, p.culprit) || len(f.Culprits) > 2 || len(f.Culprits) > 1 && !p.fault.shared {
				t.Errorf("want an error of rank %d, got %v", p.culprit, f)
			}
		})
	}
}

func runSource(t *testing.T, lib *mpitest.Library, ranks int, text string, flags ...string) *mpitest.Result {
	t.Helper()
	dir := mpitest.Dir(t)
	source, app := filepath.Join(dir, "random.c"), filepath.Join(dir, "random")
	mpitest.Must(t, os.WriteFile(source, []byte(text), 0o644))
	lib.Compiler(t, source).Arg("-g", source, "-o", app).OK(t)
	result := lib.Mpirun(t, ranks, app).Traced(t, flags...).Run(t)
	t.Log(text, result)
	return result
}
