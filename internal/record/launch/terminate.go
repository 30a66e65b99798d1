package launch

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"mpitrace/shim/config"
	"mpitrace/trace"
)

// terminateGrace is how long launchers get to end their ranks. Open MPI takes two seconds.
const terminateGrace = 4 * time.Second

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

// withDescendants returns those of some processes that still live, and all below them but the agents.
func (t processTable) withDescendants(roots []process) []process {
	children := map[int][]process{}
	for p, stat := range t {
		children[stat.PPID] = append(children[stat.PPID], p)
	}
	var members []process
	seen := map[process]bool{}
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		p := queue[0]
		if _, lives := t[p]; lives && !seen[p] && p.pid != os.Getpid() && !isAgent(p.pid) {
			seen[p], members, queue = true, append(members, p), append(queue, children[p.pid]...)
		}
	}
	return members
}

func (t processTable) find(pid int) (process, bool) {
	for p := range t {
		if p.pid == pid {
			return p, true
		}
	}
	return process{}, false
}

// ranksOf finds the ranks of a job that run on this machine.
func (t processTable) ranksOf(recording config.Recording, job *trace.Job) (ranks []process) {
	name, _ := os.Hostname()
	for _, host := range job.Hosts {
		for _, r := range host.Ranks {
			if host.Name != name || r.End != nil {
				continue
			}
			if p, lives := t.find(r.PID); lives && belongsTo(recording, r.PID) {
				ranks = append(ranks, p)
			}
		}
	}
	return ranks
}

func (t processTable) isLauncher(recording config.Recording, p process) bool {
	name, _, _ := strings.Cut(t[p].Comm, ".") // as in mpirun.openmpi
	return slices.Contains(trace.Launchers, name) && belongsTo(recording, p.pid)
}

// launcherAbove returns the nearest launcher among a process's ancestors.
func (t processTable) launcherAbove(recording config.Recording, p process) (launcher process, found bool) {
	for range len(t) {
		if p, found = t.find(t[p].PPID); !found || t.isLauncher(recording, p) {
			break
		}
	}
	return p, found
}

// onlyLauncher returns the launcher, if the recording has just one on this machine.
func (t processTable) onlyLauncher(recording config.Recording) []process {
	var outermost []process
	for p := range t {
		if t.isLauncher(recording, p) {
			if _, nested := t.launcherAbove(recording, p); !nested {
				outermost = append(outermost, p)
			}
		}
	}
	if len(outermost) != 1 {
		return nil
	}
	return outermost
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

// A target is what must be ended so that one job ends, and not the script around it. Ranks that
// this leaves running on other hosts are ended by their agents.
type target struct {
	roots []process // its launcher, or else its ranks on this machine
	step  string    // its Slurm step
}

var slurmStep = regexp.MustCompile(`^(?:slurm\.pmix\.)?(\d+\.\d+)(?:\+\d+)?$`)

// targetOf finds a job's processes. alone says that no other job of the recording is running.
func (t processTable) targetOf(recording config.Recording, job *trace.Job, alone bool) target {
	ranks := t.ranksOf(recording, job)
	if job.Size == 1 {
		return target{roots: ranks} // a launcher or a step above a singleton is the script's
	}
	if name := slurmStep.FindStringSubmatch(job.ID); name != nil && name[1] != ownSlurmStep() {
		return target{roots: ranks, step: name[1]}
	}
	if len(ranks) > 0 {
		if launcher, found := t.launcherAbove(recording, ranks[0]); found {
			return target{roots: []process{launcher}}
		}
	} else if alone {
		return target{roots: t.onlyLauncher(recording)}
	}
	return target{roots: ranks}
}

func ownSlurmStep() string { return os.Getenv("SLURM_JOB_ID") + "." + os.Getenv("SLURM_STEP_ID") }

// terminate asks the job to end, so that a launcher ends its ranks on other hosts. Whatever is left
// after the grace gets SIGKILL, because a launcher that is cut off from a host waits for ever.
func (job target) terminate() {
	left := readProcessTable().withDescendants(job.roots)
	if job.step == "" || scancel(job.step) != nil {
		for _, p := range job.roots {
			if slices.Contains(left, p) {
				_ = unix.Kill(p.pid, unix.SIGTERM)
			}
		}
	}
	for start := time.Now(); len(left) > 0 && time.Since(start) < 2*terminateGrace; left = readProcessTable().withDescendants(left) {
		if time.Since(start) > terminateGrace {
			for _, p := range left {
				_ = unix.Kill(p.pid, unix.SIGKILL)
			}
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// scancel ends a Slurm step on all of its hosts.
func scancel(step string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return exec.CommandContext(ctx, "scancel", step).Run()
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
