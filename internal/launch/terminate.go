package launch

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"mpitrace/shim/config"
)

// terminateGrace is how long launchers get to end their ranks. Open MPI takes two seconds.
const terminateGrace = 4 * time.Second

// launchers are the names of programs that end their ranks, on every host, when they get SIGTERM.
var launchers = []string{"mpirun", "mpiexec", "orterun", "prterun", "prte", "prun", "srun"}

// A process is told from a later one with the same id by when it started.
type process struct {
	pid   int
	start uint64
}

// processTable is the live processes of this machine at one moment.
type processTable map[process]procfs.ProcStat

func readProcessTable() processTable {
	table := processTable{}
	all, _ := procfs.AllProcs()
	for _, p := range all {
		if stat, err := p.Stat(); err == nil && stat.State != "Z" {
			table[process{p.PID, stat.Starttime}] = stat
		}
	}
	return table
}

// jobProcesses follows the processes of one recording on this machine: those that carry its
// settings in their environment, and their descendants, but for the agents.
type jobProcesses struct {
	recording config.Recording
	known     processTable
}

func (j *jobProcesses) refresh() {
	table, members := readProcessTable(), processTable{}
	children := map[int][]process{}
	for p, stat := range table {
		children[stat.PPID] = append(children[stat.PPID], p)
	}
	var add func(p process)
	add = func(p process) {
		if _, added := members[p]; added || p.pid == os.Getpid() || isAgent(p.pid) {
			return
		}
		members[p] = table[p]
		for _, child := range children[p.pid] {
			add(child)
		}
	}
	for p := range table {
		if _, known := j.known[p]; known || belongsTo(j.recording, p.pid) {
			add(p)
		}
	}
	j.known = members
}

// belongsTo reports whether a process carries the recording's settings in its environment.
func belongsTo(recording config.Recording, pid int) bool {
	theirs, err := config.Decode(environmentOf(pid).get(config.Variable))
	return err == nil && theirs.Run == recording.Run && theirs.Parts == recording.Parts
}

// isAgent reports whether a process is an agent or an agent's helper.
func isAgent(pid int) bool {
	argv := argumentsOf(pid)
	return len(argv) > 1 && strings.Contains(filepath.Base(argv[0]), "mpitrace") && (argv[1] == "agent" || argv[1] == "symbolize")
}

// underLauncher reports whether a launcher of the job is an ancestor of the process.
func (j *jobProcesses) underLauncher(stat procfs.ProcStat) bool {
	for p, parent := range j.known {
		if p.pid == stat.PPID {
			name, _, _ := strings.Cut(parent.Comm, ".") // as in mpirun.openmpi
			return slices.Contains(launchers, name) || j.underLauncher(parent)
		}
	}
	return false
}

// terminate ends what this machine runs of a recording's job. Scripts and launchers get SIGTERM, so
// that a script starts nothing more and a launcher ends its ranks on other hosts. Whatever is left
// after the grace gets SIGKILL, because a launcher that is cut off from a host waits for ever.
// The process root, if not zero, belongs to the job whatever its environment.
func terminate(recording config.Recording, root int) {
	job := &jobProcesses{recording: recording, known: processTable{}}
	for p, stat := range readProcessTable() {
		if p.pid == root {
			job.known[p] = stat
		}
	}
	job.refresh()
	for _, p := range job.oldestFirst() {
		if !job.underLauncher(job.known[p]) {
			_ = unix.Kill(p.pid, unix.SIGTERM)
		}
	}
	for start := time.Now(); len(job.known) > 0 && time.Since(start) < 2*terminateGrace; job.refresh() {
		if time.Since(start) > terminateGrace {
			for p := range job.known {
				_ = unix.Kill(p.pid, unix.SIGKILL)
			}
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// oldestFirst puts a script before its launcher, whose end it would otherwise see and go on from.
func (j *jobProcesses) oldestFirst() []process {
	return slices.SortedFunc(maps.Keys(j.known), func(a, b process) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.pid, b.pid))
	})
}

// environmentOf is empty for a process that has ended or belongs to another user.
func environmentOf(pid int) environment {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return nil
	}
	env, _ := p.Environ()
	return env
}

func argumentsOf(pid int) []string {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return nil
	}
	argv, _ := p.CmdLine()
	return argv
}
