package attach

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func launcherOf(line string, environ ...string) *process {
	return &process{pid: os.Getpid(), name: "mpirun", args: strings.Fields(line), environ: environ}
}

func TestHostsOfALaunchLine(t *testing.T) {
	file := filepath.Join(t.TempDir(), "hosts")
	if err := os.WriteFile(file, []byte("# rack 1\r\nn1 slots=2\r\n\nn2:4 # new\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"mpirun --host n1:2,n2:2,localhost ./app":        "n1 n2",
		"mpirun --host=n1 ./app --host database":         "n1",
		"mpirun -H n1 ./app : -H n2 ./other -f " + file:  "n1 n2",
		"mpirun --mca btl tcp --hostfile " + file + " a": "n1 n2",
		"mpiexec -hosts n1 2 n2 2 -n 4 ./app input":      "n1 n2", // as Hydra leaves n1:2,n2:2
		"mpiexec -n 2 ./app -f " + file:                  "",
		"mpirun --host -oProxyCommand=x ./app":           "",
	} {
		if got := strings.Join(otherHosts(givenHosts(launcherOf(line))), " "); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestTheLaunchersRemoteShell(t *testing.T) {
	const ssh = "ssh -x -o BatchMode=yes -o ConnectTimeout=10 "
	for want, launcher := range map[string]*process{
		ssh + "n1 run":         launcherOf("mpirun ./app"),
		ssh + "-p 2022 n1 run": launcherOf("mpirun ./app", "OMPI_MCA_plm_rsh_agent=ssh -p 2022 : rsh"),
		"/site/rsh n1 run":     launcherOf("mpiexec -launcher ssh -launcher-exec /site/rsh ./app"),
		"oarsh n1 run":         launcherOf("mpirun --prtemca plm_ssh_agent oarsh ./app", "PRTE_MCA_plm_ssh_agent=rsh"),
	} {
		if got := strings.Join(overRemoteShell(launcher, remoteShell(launcher))("n1", []string{"run"}).args, " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestHostsOfOpenShells(t *testing.T) {
	launcher := launcherOf("mpirun ./app")
	launcher.children = []*process{{name: "ssh", args: strings.Fields("ssh -x -p 2022 n7 orted -mca a b")}, {name: "app", args: []string{"app", "n8"}}}
	if got := reachedHosts(launcher); !slices.Equal(got, []string{"n7"}) {
		t.Errorf("got %q", got)
	}
}

func TestOnlyTheLaunchersOwnDaemonsCount(t *testing.T) {
	s := selector{Addresses: []string{"login1", "10.0.0.1"}, Ports: []string{"4100"}}
	for line, want := range map[string]bool{
		"orted -mca orte_hnp_uri 77.0;tcp://10.1.0.1,10.0.0.1:4100": true,
		"hydra_pmi_proxy --control-port login1:4100 --pgid 0":       true,
		"hydra_pmi_proxy --control-port login1:41000 --pgid 0":      false,
		"hydra_pmi_proxy --control-port login2:4100 --pgid 0":       false,
		"curl login1:4100": false,
	} {
		if args := strings.Fields(line); s.starts(&process{name: args[0], args: args}) != want {
			t.Errorf("%s: want %v", line, want)
		}
	}
}
