package attach

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mpitrace/internal/present/words"
)

var (
	remoteShellNames = []string{"ssh", "rsh"}
	hostOptions      = []string{"H", "host", "hosts", "hostlist"}
	// plainFlags are the launchers' usual options that take no value.
	plainFlags = []string{"oversubscribe", "allow-run-as-root", "use-hwthread-cpus", "report-bindings", "display-map", "tag-output", "prepend-rank", "l", "verbose"}
)

// plan says which ranks are wanted, and how to get to the hosts that may have some.
type plan struct {
	selector selector
	hosts    []string
	shell    shell
	subject  string // for messages
}

// planFor takes a launcher, a script above exactly one, or a rank.
func planFor(ctx context.Context, pid int, table map[int]*process) (*plan, error) {
	p := table[pid]
	switch {
	case p == nil:
		return nil, fmt.Errorf("there is no process %d on this host: it has ended, or runs on another", pid)
	case !p.mine():
		return nil, fmt.Errorf("%s belongs to %s: run mpitrace attach as that user", p, userName(p.uid))
	}
	launchers := p.topmost(func(p *process) bool { return p.mine() && p.isLauncher() })
	job, _, _ := placeOf(p)
	switch {
	case len(launchers) > 1 && p.library() == "":
		names := make([]string, len(launchers))
		for i, l := range launchers {
			names[i] = l.String()
		}
		return nil, fmt.Errorf("%s has started several launchers, so name one: %s", p, words.List(names))
	case len(launchers) == 1 && (p.isLauncher() || p.library() == ""):
		return planForLauncher(ctx, launchers[0])
	case job == "" && (!p.hidden || p.parent == nil || !p.parent.startsRanks()):
		return nil, fmt.Errorf("%s is no MPI launcher or rank, and has started none: give the pid of mpirun, mpiexec or srun", p)
	}
	return planForRank(ctx, p, job)
}

func planForRank(ctx context.Context, rank *process, job string) (found *plan, err error) {
	found = &plan{subject: rank.String()}
	if launcher := rank.above((*process).isLauncher); launcher != nil && launcher.here() {
		found, err = planForLauncher(ctx, launcher)
	} else if id := rank.variable("SLURM_JOB_ID"); id != "" {
		found, err = planForSlurm(ctx, id, rank)
	}
	if err == nil {
		found.selector.Job = job
	}
	return found, err
}

func planForLauncher(ctx context.Context, launcher *process) (*plan, error) {
	if !launcher.here() {
		return nil, fmt.Errorf("%s is in a container with a network of its own: run mpitrace attach in there", launcher)
	}
	if named(launcher.name, []string{"srun"}) {
		return planForSrun(ctx, launcher)
	}
	found := &plan{
		selector: selector{launcher: launcher, Addresses: ownAddresses(launcher), Ports: localPorts(launcher)},
		subject:  launcher.String(),
	}
	agent := remoteShell(launcher)
	if id := launcher.variable("SLURM_JOB_ID"); id != "" && agent == nil {
		// If Slurm doesn't answer, the remote shell may still do.
		if allocation, err := planForSlurm(ctx, id, launcher); err == nil {
			found.hosts, found.shell = allocation.hosts, allocation.shell
			return found, nil
		}
	}
	found.hosts, found.shell = append(givenHosts(launcher), reachedHosts(launcher)...), overRemoteShell(launcher, agent)
	return found, nil
}

// ownAddresses returns the names by which a launcher's daemons may know this host.
func ownAddresses(launcher *process) []string {
	host, _ := os.Hostname()
	short, _, _ := strings.Cut(host, ".")
	names := append(launcher.options("localhost"), host, short)
	addresses, _ := net.InterfaceAddrs() // the names may do
	for _, address := range addresses {
		if prefix, ok := address.(*net.IPNet); ok && !prefix.IP.IsLoopback() {
			names = append(names, prefix.IP.String())
		}
	}
	return names
}

// remoteShell returns the command by which the launcher was told to reach hosts, or nil.
func remoteShell(launcher *process) []string {
	given := cmp.Or(
		cmp.Or(launcher.options("plm_rsh_agent", "plm_ssh_agent", "orte_rsh_agent", "launcher-exec", "bootstrap-exec")...),
		launcher.variable("OMPI_MCA_plm_rsh_agent", "PRTE_MCA_plm_ssh_agent", "OMPI_MCA_orte_rsh_agent",
			"HYDRA_LAUNCHER_EXEC", "HYDRA_BOOTSTRAP_EXEC", "I_MPI_HYDRA_BOOTSTRAP_EXEC"),
		cmp.Or(launcher.options("launcher", "bootstrap")...), launcher.variable("HYDRA_LAUNCHER", "HYDRA_BOOTSTRAP", "I_MPI_HYDRA_BOOTSTRAP"),
	)
	first, _, _ := strings.Cut(given, ":") // Open MPI takes a list of alternatives
	command := strings.Fields(first)
	if len(command) == 0 || named(command[0], []string{"slurm", "srun", "fork", "lsf", "pbs", "sge", "ll", "manual"}) {
		return nil
	}
	return command
}

func remoteShellOptions(launcher *process) []string {
	return strings.Fields(cmp.Or(cmp.Or(launcher.options("plm_rsh_args", "plm_ssh_args", "bootstrap-exec-args")...),
		launcher.variable("OMPI_MCA_plm_rsh_args", "PRTE_MCA_plm_ssh_args", "HYDRA_LAUNCHER_EXTRA_ARGS", "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS")))
}

// givenHosts returns the hosts of the launch line, its host files and its batch system.
func givenHosts(launcher *process) (hosts []string) {
	own := *launcher
	own.args, _ = launcherArgs(launcher)
	for _, list := range own.options(hostOptions...) {
		hosts = append(hosts, strings.Split(list, ",")...)
	}
	files := own.options("hostfile", "machinefile", "default-hostfile", "f", "machine")
	if len(hosts)+len(files) == 0 {
		hosts = strings.Fields(launcher.variable("LSB_HOSTS"))
		files = strings.Fields(launcher.variable("HYDRA_HOST_FILE", "I_MPI_HYDRA_HOST_FILE", "OMPI_MCA_orte_default_hostfile", "PBS_NODEFILE", "PE_HOSTFILE"))
	}
	for _, file := range files {
		hosts = append(hosts, hostsInFile(launcher.resolve(file))...)
	}
	for i, host := range hosts {
		hosts[i], _, _ = strings.Cut(host, ":") // the number of slots follows
	}
	return hosts
}

// launcherArgs leaves out the programs and their arguments, whose -f or --host means something else.
// It also returns the first program.
func launcherArgs(launcher *process) (args []string, program string) {
	option, values, inProgram := "", 0, false
	for _, arg := range launcher.args[min(1, len(launcher.args)):] {
		switch name := strings.TrimLeft(arg, "-"); {
		case arg == ":":
			option, values, inProgram = "", 0, false
		case inProgram:
		case name != arg:
			args, option, values = append(args, arg), name, 1
			if strings.HasSuffix(name, "mca") || name == "env" || name == "genv" {
				values = 2
			} else if strings.Contains(name, "=") || slices.Contains(plainFlags, name) {
				values = 0
			}
		case launcher.runs(arg), strings.Contains(arg, "/") && launcher.executable(arg) != "" && (args == nil || !takesProgram(args[len(args)-1])):
			inProgram, program = true, cmp.Or(program, arg)
		case values > 0:
			args, values = append(args, arg), values-1
		case slices.Contains(hostOptions, option) && !launcher.asTyped && !launcher.couldRun(arg):
			args[len(args)-1] += "," + arg // Hydra cuts its list up in place
		default:
			inProgram, program = true, cmp.Or(program, arg)
		}
	}
	return args, program
}

// takesProgram reports whether the value after a word of the command line may name a program.
func takesProgram(word string) bool {
	return slices.ContainsFunc([]string{"agent", "exec", "launcher", "bootstrap"}, func(end string) bool { return strings.HasSuffix(word, end) }) ||
		word == strings.ToUpper(word) && strings.Trim(word, "0123456789") != "" // the name of a variable
}

// runs reports whether a rank below a launcher was started by that name.
func (p *process) runs(program string) bool {
	return len(p.topmost(func(rank *process) bool {
		return rank != p && len(rank.args) > 0 && rank.args[0] == program && rank.library() != ""
	})) > 0
}

func (p *process) couldRun(program string) bool {
	return strings.Contains(program, "/") || p.executable(program) != ""
}

// executable returns the file that a launcher would run by that name, or is empty.
func (p *process) executable(program string) string {
	dirs := []string{""}
	if !strings.Contains(program, "/") {
		dirs = append(filepath.SplitList(p.variable("PATH")), ".")
	}
	for _, dir := range dirs {
		path := p.resolve(filepath.Join(dir, program))
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path
		}
	}
	return ""
}

// resolve returns a path as the process means it.
func (p *process) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return p.path("cwd/" + path)
}

func hostsInFile(path string) (hosts []string) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil // it was temporary, or a pipe
	}
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 0 {
			hosts = append(hosts, fields[0])
		}
	}
	return hosts
}

// reachedHosts returns the hosts to which a launcher has remote shells open.
func reachedHosts(launcher *process) (hosts []string) {
	const takeValues = "BbcDEeFIiJLlmOoPpQRSWw" // of ssh's options
	for _, p := range launcher.children {
		if !named(p.name, remoteShellNames) {
			continue
		}
		for i := 1; i < len(p.args); i++ {
			if arg := p.args[i]; !strings.HasPrefix(arg, "-") {
				hosts = append(hosts, arg)
				break
			} else if len(arg) == 2 && strings.Contains(takeValues, arg[1:]) {
				i++
			}
		}
	}
	return hosts
}

// otherHosts returns each host once, without this one and without words that no host has for a name.
func otherHosts(hosts []string) []string {
	own, _ := os.Hostname()
	short, _, _ := strings.Cut(own, ".")
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(hosts))), func(host string) bool {
		return slices.Contains([]string{own, short, "localhost", "127.0.0.1"}, host) || strings.Trim(host, "0123456789") == "" ||
			strings.ContainsAny(host[:1], "-+^!")
	})
}
