package attach

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

// The programs that start ranks: launchers, and their daemons on each host.
var (
	launcherNames = []string{"mpirun", "mpiexec", "orterun", "prterun", "prun", "srun"}
	daemonNames   = []string{"orted", "prted", "prte", "hydra_pmi_proxy", "hydra_bstrap_proxy"}
	shellNames    = []string{"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh"}
)

// process is what /proc shows without the right to trace.
type process struct {
	pid     int
	uid     int
	name    string // of its executable
	args    []string
	environ []string
	asTyped bool // args are a command line, which no launcher has yet edited
	// hidden says that it is not dumpable, so that even its environment can't be read.
	hidden   bool
	network  string // its namespace
	parent   *process
	children []*process // by pid
}

// listProcesses returns the living processes by pid.
func listProcesses() (map[int]*process, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	return tableOf(all), nil
}

func tableOf(all procfs.Procs) map[int]*process {
	slices.SortFunc(all, func(a, b procfs.Proc) int { return a.PID - b.PID })
	table, parents := map[int]*process{}, map[int]int{}
	for _, proc := range all {
		stat, statErr := proc.Stat()
		status, statusErr := proc.NewStatus()
		if statErr != nil || statusErr != nil || stat.State == "Z" && stat.NumThreads <= 1 {
			continue
		}
		p := &process{pid: proc.PID, uid: int(status.UIDs[0]), name: stat.Comm} //nolint:gosec // a uid has 32 bits
		if p.mine() {
			p.read(proc)
		}
		table[p.pid], parents[p.pid] = p, stat.PPID
	}
	for _, proc := range all {
		if p, parent := table[proc.PID], table[parents[proc.PID]]; p != nil && parent != nil {
			p.parent, parent.children = parent, append(parent.children, p)
		}
	}
	return table
}

// read leaves empty what the process hides.
func (p *process) read(proc procfs.Proc) {
	var err error
	p.args, _ = proc.CmdLine()
	p.environ, err = proc.Environ()
	p.hidden = os.IsPermission(err)
	p.network, _ = os.Readlink(p.path("ns/net"))
	if exe, _ := proc.Executable(); exe != "" {
		p.name = filepath.Base(strings.TrimSuffix(exe, " (deleted)"))
	}
}

func (p *process) path(name string) string { return fmt.Sprintf("/proc/%d/%s", p.pid, name) }
func (p *process) String() string          { return fmt.Sprintf("process %d (%s)", p.pid, p.name) }
func (p *process) mine() bool              { return p.uid == os.Getuid() }

// named allows for endings, as in mpiexec.hydra.
func named(program string, names []string) bool {
	stem, _, _ := strings.Cut(filepath.Base(program), ".")
	return slices.Contains(names, stem)
}

// isLauncher knows that Open MPI 5's launcher is its daemon under another name.
func (p *process) isLauncher() bool {
	return named(p.name, launcherNames) || p.name == "prte" && len(p.args) > 0 && named(p.args[0], launcherNames)
}

func (p *process) isDaemon() bool    { return named(p.name, daemonNames) && !p.isLauncher() }
func (p *process) startsRanks() bool { return p.isLauncher() || p.isDaemon() }

// here reports whether the process has this one's network. If not, it counts as on another host.
func (p *process) here() bool {
	if p.network == "" && p.parent != nil {
		return p.parent.here()
	}
	own, _ := os.Readlink("/proc/self/ns/net")
	return p.network == "" || p.network == own
}

// variable returns the first of some variables that is set.
func (p *process) variable(names ...string) string {
	for _, name := range names {
		for _, entry := range p.environ {
			if value, ok := strings.CutPrefix(entry, name+"="); ok && value != "" {
				return value
			}
		}
	}
	return ""
}

// options returns the values that follow any of some words of the command line, whatever their dashes.
func (p *process) options(names ...string) (values []string) {
	for i, arg := range p.args {
		name, value, joined := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		isOption := strings.HasPrefix(arg, "-") || i > 0 && strings.HasSuffix(p.args[i-1], "mca")
		switch {
		case !isOption || !slices.Contains(names, name):
		case joined:
			values = append(values, value)
		case i+1 < len(p.args):
			values = append(values, p.args[i+1])
		}
	}
	return values
}

// above returns the nearest ancestor that passes a test, or nil.
func (p *process) above(test func(*process) bool) *process {
	for p = p.parent; p != nil && !test(p); p = p.parent {
	}
	return p
}

// topmost returns the process if it passes a test, and else those of its descendants that are the first to.
func (p *process) topmost(test func(*process) bool) (found []*process) {
	if test(p) {
		return []*process{p}
	}
	for _, child := range p.children {
		found = append(found, child.topmost(test)...)
	}
	return found
}

// library returns the path of the MPI library that the process has loaded, if any.
func (p *process) library() string {
	maps, _ := os.ReadFile(p.path("maps")) // it may be gone
	for line := range strings.Lines(string(maps)) {
		if i := strings.IndexByte(line, '/'); i >= 0 {
			path := strings.TrimSpace(line[i:])
			if name := filepath.Base(path); strings.HasPrefix(name, "libmpi.") || strings.HasPrefix(name, "libmpich.") ||
				strings.HasPrefix(name, "libmpi_abi.") || strings.HasPrefix(name, "libmpi_gnu") || strings.HasPrefix(name, "libmpi_cray.") {
				return path
			}
		}
	}
	return ""
}
