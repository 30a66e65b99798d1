package attach

import (
	"os"
	"strings"
	"testing"
)

func TestSubstitute(t *testing.T) {
	for _, c := range []struct{ line, want, program string }{
		{"mpirun --hostfile hosts", "mpirun --hostfile hosts PROBE", ""},
		{"mpirun -n 4 ./solver -n 9 --host x", "mpirun -n 4 PROBE", "./solver"},
		{"mpirun --mca plm_rsh_agent /bin/sh -x PATH --oversubscribe python3 a.py", "mpirun --mca plm_rsh_agent /bin/sh -x PATH --oversubscribe PROBE", "python3"},
		{"mpiexec -genv A sh -launcher-exec /bin/sh -n 1 ./a 1 : -n 2 ./b", "mpiexec -genv A sh -launcher-exec /bin/sh -n 1 PROBE : -n 2 PROBE", "./a"},
		{"mpirun --new-flag /bin/sh -c true", "mpirun --new-flag PROBE", "/bin/sh"},
		{"mpirun --new-option 7 -- ./a", "mpirun --new-option 7 -- PROBE", "./a"},
		{"srun -N2 -pdebug -l --mpi=pmix ./a", "srun -N2 -pdebug -l --mpi=pmix PROBE", "./a"},
		// The log of the job that failed must stay.
		{"srun -o job.log -ejob.err --output=x -N 2 ./a", "srun -N 2 PROBE", "./a"},
		{"mpirun --report-pid /tmp/pid --output-filename out ./a", "mpirun PROBE", "./a"},
	} {
		command, _ := ParseCommand(strings.Fields(c.line), os.Environ())
		argv, program, err := command.Substitute([]string{"PROBE"})
		if got := strings.Join(argv, " "); got != c.want || program != c.program || err != nil {
			t.Errorf("%s gives %q for %q, and %v", c.line, got, program, err)
		}
	}
}

func TestSubstituteRefusesToGuess(t *testing.T) {
	for line, want := range map[string]string{
		"mpirun --app jobs":                    "names its programs in a file",
		"srun --multi-prog jobs":               "names its programs in a file",
		"mpirun -n":                            "lacks its value",
		"mpirun --new-option /no/such/log ./a": "may be its value or a missing program",
	} {
		command, _ := ParseCommand(strings.Fields(line), os.Environ())
		if _, _, err := command.Substitute([]string{"PROBE"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", line, err)
		}
	}
}
