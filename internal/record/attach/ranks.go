package attach

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/prometheus/procfs"

	"mpitrace/shim/fingerprint"
)

// selector tells the wanted ranks from the user's others, on any host.
type selector struct {
	// Job is the only job that is wanted, if it is set.
	Job string `json:",omitempty"`
	// SlurmJob and SlurmStep select by Slurm's variables.
	SlurmJob, SlurmStep string `json:",omitempty"`
	// Addresses and Ports are those of the launcher. Its daemons name one of each, or are connected there.
	Addresses []string `json:",omitempty"`
	Ports     []string `json:",omitempty"`
	// Origin is the host that asks. It has looked at its own ranks.
	Origin string `json:",omitempty"`

	launcher *process          // on its own host
	daemons  map[*process]bool // whether each is the launcher's
}

// job is the ranks of one MPI_COMM_WORLD on this host.
type job struct {
	name  string
	size  int
	ranks map[int32]*process
	// unnumbered ranks hide their environment.
	unnumbered []*process
}

// placeOf returns what a launcher has told a process. The name is empty if none has.
func placeOf(p *process) (name string, rank, size int) {
	if p.startsRanks() || !slices.ContainsFunc(p.environ, mayNameRank) {
		return "", 0, 0
	}
	host, _ := os.Hostname()
	if name, rank, size = fingerprint.Job(p.pid, p.environ); name == fmt.Sprintf("%s-%d", host, p.pid) {
		return "", 0, 0
	}
	return name, rank, size
}

func mayNameRank(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return strings.Contains(name, "RANK") || name == "SLURM_PROCID" || name == "ALPS_APP_PE"
}

// starts reports whether a process is the wanted launcher or one of its daemons.
func (s *selector) starts(p *process) bool {
	if p == s.launcher {
		return true
	}
	if !p.isDaemon() || len(s.Ports) == 0 {
		return false
	}
	if s.daemons == nil {
		s.daemons = map[*process]bool{}
	}
	if _, known := s.daemons[p]; !known {
		s.daemons[p] = s.isNamedBy(p) || s.isConnectedTo(p)
	}
	return s.daemons[p]
}

func (s *selector) isConnectedTo(daemon *process) bool {
	for _, socket := range daemon.sockets() {
		if slices.Contains(s.Addresses, socket.RemAddr.String()) && slices.Contains(s.Ports, strconv.FormatUint(socket.RemPort, 10)) {
			return true
		}
	}
	return false
}

func (s *selector) isNamedBy(p *process) bool {
	words := strings.FieldsFunc(strings.Join(p.args, " "), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(".-_", r)
	})
	hasOneOf := func(wanted []string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
	}
	return hasOneOf(s.Ports) && hasOneOf(s.Addresses)
}

func (s *selector) selects(p *process, name string) bool {
	switch {
	case s.Job != "":
		return name == s.Job
	case s.SlurmJob != "":
		return p.variable("SLURM_JOB_ID") == s.SlurmJob && (s.SlurmStep == "" || p.variable("SLURM_STEP_ID") == s.SlurmStep)
	}
	return p.above(s.starts) != nil
}

// jobs finds the selected ranks of this host.
func (s *selector) jobs(table map[int]*process) []*job {
	byName := map[string]*job{}
	var hidden []*process
	for _, pid := range slices.Sorted(maps.Keys(table)) {
		p := table[pid]
		if !p.mine() || !p.here() || pid == os.Getpid() {
			continue
		}
		if p.hidden && p.parent != nil && p.parent.startsRanks() && !named(p.name, remoteShellNames) {
			hidden = append(hidden, p)
		}
		name, rank, size := placeOf(p)
		if name == "" || !s.selects(p, name) {
			continue
		}
		j := cmp.Or(byName[name], &job{name: name, ranks: map[int32]*process{}})
		byName[name], j.size = j, max(j.size, size)
		if known := j.ranks[int32(rank)]; known == nil || likelier(p, known) { //nolint:gosec // ranks have 32 bits
			j.ranks[int32(rank)] = p //nolint:gosec // likewise
		}
	}
	jobs := slices.SortedFunc(maps.Values(byName), func(a, b *job) int { return cmp.Compare(a.name, b.name) })
	// Slurm gives its variables to any task. Those without MPI count only as the very ones that were asked for.
	if s.Job == "" && (s.SlurmJob != "" && s.SlurmStep == "" || slices.ContainsFunc(jobs, (*job).hasMPI)) {
		jobs = slices.DeleteFunc(jobs, func(j *job) bool { return !j.hasMPI() })
	}
	return s.addHidden(jobs, hidden)
}

func (j *job) hasMPI() bool {
	for _, p := range j.ranks {
		if p.library() != "" {
			return true
		}
	}
	return false
}

// addHidden gives each process that hides its environment to the job of its launcher.
func (s *selector) addHidden(jobs []*job, hidden []*process) []*job {
	for _, p := range hidden {
		i := slices.IndexFunc(jobs, func(j *job) bool {
			return slices.ContainsFunc(slices.Collect(maps.Values(j.ranks)), func(r *process) bool { return r.parent == p.parent })
		})
		if i < 0 && p.above(s.starts) == nil {
			continue
		}
		if len(jobs) == 0 {
			jobs = []*job{{name: cmp.Or(s.Job, unnamedJob)}}
		}
		j := jobs[max(i, 0)]
		j.unnumbered = append(j.unnumbered, p)
	}
	return jobs
}

const unnamedJob = "unnamed"

// likelier chooses between processes with one rank's variables: a wrapper, the rank, and its children.
func likelier(p, other *process) bool {
	weight := func(p *process) int {
		switch {
		case p.library() != "":
			return 2
		case !named(p.name, shellNames):
			return 1
		}
		return 0
	}
	if a, b := weight(p), weight(other); a != b {
		return a > b
	}
	return other.above(func(a *process) bool { return a == p }) != nil
}

// sockets returns the TCP sockets of a process. Of one that hides them, it returns none.
func (p *process) sockets() procfs.NetTCP {
	descriptors, _ := os.ReadDir(p.path("fd"))
	own := map[string]bool{}
	for _, entry := range descriptors {
		target, _ := os.Readlink(p.path("fd/" + entry.Name()))
		own[target] = true
	}
	fs, err := procfs.NewFS(p.path(""))
	if err != nil {
		return nil
	}
	v4, _ := fs.NetTCP()  //nolint:staticcheck // netlink would show only this process's namespace
	v6, _ := fs.NetTCP6() //nolint:staticcheck // likewise
	var found procfs.NetTCP
	for _, socket := range append(v4, v6...) {
		if own[fmt.Sprintf("socket:[%d]", socket.Inode)] {
			found = append(found, socket)
		}
	}
	return found
}

// localPorts has more than those that listen, as Intel MPI's launcher stops once its daemons have called.
func localPorts(p *process) (ports []string) {
	for _, socket := range p.sockets() {
		ports = append(ports, strconv.FormatUint(socket.LocalPort, 10))
	}
	return slices.Compact(slices.Sorted(slices.Values(ports)))
}
