package attach

import (
	"strings"
	"testing"
)

func TestACommandsProgramAndHosts(t *testing.T) {
	for line, want := range map[string]string{
		"mpirun -n 2 ./solvr":                           "./solvr missing",
		"mpirun --oversubscribe -H a:2,b solvr -H c":    "solvr missing a b",
		"mpirun --mca plm_rsh_agent /bin/sh -n 2 sh x":  "sh found",
		"mpirun --new-flag /bin/sh -f /etc/passwd":      "/bin/sh found",
		"srun --exclusive sh -e input":                  " missing",
		"mpiexec -wdir /elsewhere -hosts a,b ./solver":  " missing a b",
		"mpiexec -genv SHELL /bin/sh -hosts a ./solver": "./solver missing a",
	} {
		command, _ := ParseCommand(strings.Fields(line), []string{"PATH=/bin"})
		name, path := command.Program()
		state := map[bool]string{true: "missing", false: "found"}[path == ""]
		if got := strings.Join(append([]string{name, state}, command.Hosts()...), " "); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
