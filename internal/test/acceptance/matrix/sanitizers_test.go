package matrix

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
)

// sanitized returns the product's command, beside libraries that were built with the C flags.
func sanitized(t *testing.T, flags string) string {
	prefix := mpitest.Dir(t)
	lib, command := filepath.Join(prefix, "lib/mpitrace"), filepath.Join(prefix, "bin/mpitrace")
	mpitest.Command("install", "-D", mpitest.Mpitrace(t).Args[0], command).OK(t)
	for _, name := range []string{"libmpitrace-preload.so", "libmpitrace-shim.so"} {
		mpitest.Command(mpitest.Path("shim/build.sh"), filepath.Join(lib, name)).With("CFLAGS=" + flags).In(mpitest.Path(".")).Within(5 * time.Minute).OK(t)
	}
	return command
}

func TestTheCIsCleanUnderSanitizers(t *testing.T) {
	t.Parallel()
	// The libraries are not instrumented, and leak.
	options := []string{
		"ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0", "UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1",
		"TSAN_OPTIONS=ignore_noninstrumented_modules=1:halt_on_error=1", "UCX_MEM_EVENTS=no",
	}
	for sanitizer, jobs := range map[string][]family{
		"address,undefined": {
			{"point_to_point.c", 2, oneOfEachABI[:2]}, {"collectives.c", 3, oneOfEachABI[:2]}, {"communicators.c", 3, oneOfEachABI[:1]},
			{"one_sided.c", 2, oneOfEachABI[1:2]}, {"datatypes.c", 1, oneOfEachABI[1:2]}, {"crowds.c", 1, oneOfEachABI[1:2]},
			{"rejected.c", 1, oneOfEachABI[:2]}, {"threads.c", 1, oneOfEachABI[1:2]},
		},
		"thread": {{"threads.c", 1, oneOfEachABI[:2]}},
	} {
		t.Run(sanitizer, func(t *testing.T) {
			flag := "-fsanitize=" + sanitizer
			// A sanitized copy of the per-call path in each wrapper would take a minute to compile.
			command := sanitized(t, "-O1 -g1 -Dalways_inline=unused "+flag)
			for _, job := range jobs {
				t.Run(job.source, func(t *testing.T) {
					onEach(t, job.libraries, func(t *testing.T, lib *mpitest.Library) {
						// Under "exec" only the ranks load the sanitized libraries.
						program := lib.Compile(t, programs+job.source, append(forms(lib), flag)...)
						run := lib.Mpirun(t, job.ranks, command, "exec", "--", program).With(options...).OK(t)
						if strings.Contains(run.Stderr, "Sanitizer") {
							t.Error(run)
						}
						mpitest.Eventually(t, 20*time.Second, "the trace to be sealed", func() bool {
							_, err := os.Stat(run.Trace())
							return err == nil
						})
						checkTrace(t, run.Trace(), programs+job.source)
					})
				})
			}
		})
	}
}

func TestTheAgentAndTheWatcherAreFreeOfRaces(t *testing.T) {
	t.Parallel()
	prefix, reports := mpitest.Dir(t), mpitest.Dir(t)
	command := filepath.Join(prefix, "bin/mpitrace")
	mpitest.Must(t, os.Symlink(filepath.Join(mpitest.Prefix(t), "lib"), filepath.Join(prefix, "lib")))
	mpitest.Command("go", "build", "-trimpath", "-race", "-o", command, "./cmd/mpitrace").In(mpitest.Path(".")).Within(10 * time.Minute).OK(t)

	lib := mpitest.OpenMPI4
	record := func(ranks int, source string, flags ...string) *mpitest.Result {
		job := lib.Mpirun(t, ranks, lib.Compile(t, source, forms(lib)...)).Under(append(append([]string{command}, flags...), "--")...)
		return job.With("GORACE=atexit_sleep_ms=0 log_path=" + reports + "/race").Run(t)
	}
	record(1, programs+"threads.c").WantStatus(t, 0).WantOutput(t, "completed")
	record(3, programs+"collectives.c").WantStatus(t, 0).WantOutput(t, "completed")
	record(3, "examples/stuck.c", "--stall-after", "3s", "--kill-on-stall").WantStatus(t, 124)

	races, _ := filepath.Glob(reports + "/*")
	for _, path := range races {
		text, _ := os.ReadFile(path)
		t.Errorf("%s", text)
	}
}
