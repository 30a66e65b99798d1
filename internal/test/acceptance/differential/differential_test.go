// Package differential runs jobs traced and untraced under random limits, variables and process
// tricks. The output and the status must be the same.
package differential

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
)

var (
	firstSeed = flag.Int("seed", 0, "the first seed of the differential test")
	seeds     = flag.Int("seeds", 48, "how many seeds it runs")
)

// Each list is of alternatives, of which a job gets at most one.
var (
	limits = [][]string{
		{"--as=4294967296", "--as=8192000000", "--as=2147483648", "--as=1073741824"},
		{"--stack=1024000000", "--stack=unlimited", "--stack=524288"},
		{"--data=4294967296", "--data=536870912"},
		{"--nofile=64", "--nofile=128:4096"},
		{"--fsize=1073741824", "--fsize=20000000"},
		{"--memlock=65536"},
		{"--sigpending=16"},
	}
	taskLimits = []string{"--nproc=20", "--nproc=28", "--nproc=32", "--nproc=36", "--nproc=64"}
	variables  = [][]string{
		{"GOMEMLIMIT=4G", "GOMEMLIMIT=1"},
		{"GODEBUG=inittrace=1,gctrace=1"},
		{"GOMAXPROCS=512", "GOGC=1", "GOTRACEBACK=crash"},
		{"MALLOC_ARENA_MAX=64", "MALLOC_PERTURB_=165"},
		{"ODD=\xff two\nlines"},
	}
	// shells change what the launcher inherits.
	shells = []string{`exec "$@" <&-`, `trap '' HUP PIPE USR2; exec "$@"`, `umask 277; exec "$@"`, `exec 7</dev/null; exec "$@"`}

	anyPhase = []string{
		"allocate_3_gb", "run_shell", "start_threads", "start_timer", "describe_signals", "describe_limits", "describe_variables",
		"shut_out_tracers", "read_stdin_flags",
	}
	tricks = map[string][]string{
		"before": {"become_subreaper", "ignore_children", "change_folder", "count_threads"},
		"during": {"limit_addresses", "become_subreaper", "change_folder", "mask_all_modes", "count_threads"},
		"after":  {"wait_for_all", "clear_environment", "close_stdin", "count_threads"},
	}
	endings = []string{"enter_user_namespace", "exit_with_3", "end_main_thread"}
	// MPICH 5 takes leave of its launcher in an exit handler. Without that, the status is a race.
	abruptEndings = []string{"close_descriptors", "exit_at_once", "become_other_program"}
)

type job struct {
	library                   *mpitest.Library
	limits, variables, tricks []string
	shell                     string
	limitsTasks               bool
	insideLauncher            bool // it is recorded with "mpitrace exec"
}

func randomJob(seed int) job {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	one := func(of []string) string { return of[random.IntN(len(of))] }
	some := func(lists [][]string) (chosen []string) {
		for _, list := range lists {
			if random.IntN(4) == 0 {
				chosen = append(chosen, one(list))
			}
		}
		return chosen
	}
	libraries := []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4, mpitest.OpenMPI5, mpitest.MPICH5}
	j := job{
		library: libraries[seed%len(libraries)], limits: some(limits), variables: some(variables), shell: one(shells),
		limitsTasks: random.IntN(5) == 0, insideLauncher: random.IntN(5) == 0,
	}
	if j.limitsTasks {
		j.limits = append(j.limits, one(taskLimits))
	}
	for _, phase := range []string{"before", "during", "after"} {
		for _, trick := range slices.Concat(tricks[phase], anyPhase) {
			if random.IntN(4) == 0 {
				j.tricks = append(j.tricks, phase+":"+trick)
			}
		}
	}
	possible := endings
	if j.library != mpitest.MPICH5 {
		possible = slices.Concat(endings, abruptEndings)
	}
	j.tricks = append(j.tricks, "after:"+one(possible))
	return j
}

func (j job) run(t *testing.T, traced bool) *mpitest.Result {
	program := mpitest.Command(j.library.Compile(t, "internal/test/acceptance/differential/testdata/tricks.c")).Arg(j.tricks...)
	if traced && j.insideLauncher {
		program = program.Under(mpitest.Mpitrace(t, "exec", "--").Args...)
	}
	// A launcher ends the other ranks when one fails, and so may cut their output.
	ranks := 2
	if slices.Contains(j.tricks, "after:exit_with_3") {
		ranks = 1
	}
	cmd := j.library.Mpirun(t, ranks, program.Args...).With(j.variables...)
	if traced && !j.insideLauncher {
		cmd = cmd.Traced(t)
	}
	cmd = cmd.Under(slices.Concat([]string{"prlimit", "--core=0"}, j.limits, []string{"--"})...).Under("bash", "-c", j.shell, "bash")
	if j.limitsTasks {
		cmd.User = unusedUser()
	}
	return cmd.Run(t)
}

var usersTaken int

// unusedUser returns a user ID with no process, since the limit on tasks counts all of a user's.
func unusedUser() string {
	usersTaken++
	return strconv.Itoa(1<<20 + os.Getpid()<<8 + usersTaken%256)
}

// outcome is the status, and the output in an order that does not depend on which rank came first.
func outcome(r *mpitest.Result) string {
	return fmt.Sprintf("status %d\n%s", r.Status, strings.Join(slices.Sorted(strings.Lines(r.Stdout)), ""))
}

func TestAJobIsTheSameTracedAndUntraced(t *testing.T) {
	compared, recorded := 0, 0
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			j := randomJob(seed)
			untraced := j.run(t, false)
			if !strings.Contains(untraced.Stdout, "finalized") {
				t.Logf("it does not work untraced under %v", j.limits)
				return
			}
			traced := j.run(t, true)
			if outcome(traced) != outcome(untraced) {
				t.Errorf("with %q\nuntraced: %v\ntraced: %v", j.variables, untraced, traced)
			}
			compared++
			if _, err := os.Stat(traced.Trace()); err == nil {
				recorded++
			} else {
				t.Logf("it was not recorded under %v: %s", j.limits, traced.Stderr)
			}
		})
	}
	t.Logf("of %d jobs, %d work untraced and %d of those were recorded", *seeds, compared, recorded)
	if !t.Skipped() && 2*recorded < compared {
		t.Errorf("only %d of %d jobs were recorded, so the others prove nothing", recorded, compared)
	}
}
