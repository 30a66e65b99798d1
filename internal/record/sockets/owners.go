package sockets

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/prometheus/procfs"

	"mpitrace/bpf"
	"mpitrace/internal/record/netdev"
	"mpitrace/trace"
)

// launchers are the programs whose sockets start a job, and so explain a hang in MPI_Init.
var launchers = []string{"mpirun", "mpiexec", "orterun", "orted", "prte", "hydra_pmi_proxy"}

// owners finds out which of the job's processes holds a socket.
type owners struct {
	mu       sync.Mutex
	arrivals map[int]int32 // pid to rank, not yet in processes
	probes   *bpf.Probes   // told of a rank at once, so that they see its first socket

	processes map[int]*process
	sockets   map[uint32]*claim // by inode
	pace      netdev.Pace
}

type process struct {
	rank    int32
	sockets map[string]uint32 // descriptor to inode
}

// claim is what is known of one socket of this user.
type claim struct {
	holder *process
	misses int // searches that did not find it
	listed bool
}

// A socket appears in the kernel's table just before its descriptor does, so one miss proves nothing.
const missesOfOtherProcess = 2

func newOwners() *owners {
	return &owners{arrivals: map[int]int32{}, processes: map[int]*process{}, sockets: map[uint32]*claim{}}
}

func (o *owners) add(rank int32, pid int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.arrivals[pid] = rank
	if o.probes != nil {
		o.probes.AddProcess(rank, pid)
	}
}

// useProbes tells the probes of the ranks so far. Nil probes are told of no more.
func (o *owners) useProbes(probes *bpf.Probes) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.probes = probes; probes == nil {
		return
	}
	for pid, rank := range o.arrivals {
		probes.AddProcess(rank, pid)
	}
	for pid, p := range o.processes {
		if p.rank != trace.Launcher {
			probes.AddProcess(p.rank, pid)
		}
	}
}

// admit takes in the ranks that have arrived, and their launcher.
func (o *owners) admit() {
	o.mu.Lock()
	arrivals := maps.Clone(o.arrivals)
	clear(o.arrivals)
	o.mu.Unlock()
	for pid, rank := range arrivals {
		o.processes[pid] = &process{rank: rank}
		if launcher, ok := launcherOf(pid); ok && o.processes[launcher] == nil {
			o.processes[launcher] = &process{rank: trace.Launcher}
		}
	}
	if len(arrivals) > 0 {
		maps.DeleteFunc(o.sockets, func(_ uint32, c *claim) bool { return c.holder == nil })
	}
}

// launcherOf looks for a launcher above a rank, past a few wrapper scripts.
func launcherOf(pid int) (int, bool) {
	for range 5 {
		proc, err := procfs.NewProc(pid)
		if err != nil {
			break
		}
		stat, err := proc.Stat()
		if err != nil {
			break
		}
		if slices.ContainsFunc(launchers, func(name string) bool { return strings.HasPrefix(stat.Comm, name) }) {
			return pid, true
		}
		pid = stat.PPID
	}
	return 0, false
}

// list notes that a socket exists, and returns its claim.
func (o *owners) list(inode uint32) *claim {
	c := o.sockets[inode]
	if c == nil {
		c = &claim{}
		o.sockets[inode] = c
	}
	c.listed = true
	return c
}

// undecided reports whether the socket is the job's or may yet turn out to be.
func (c *claim) undecided() bool { return c.holder != nil || c.misses < missesOfOtherProcess }

// resolve forgets the sockets that were not listed since the last call, and seeks the holders of new ones.
func (o *owners) resolve() {
	wanted := false
	for inode, c := range o.sockets {
		if !c.listed {
			delete(o.sockets, inode)
		}
		wanted = wanted || c.listed && c.holder == nil && c.undecided()
		c.listed = false
	}
	if o.pace.Due() && wanted {
		o.search()
		for _, c := range o.sockets {
			c.misses++
		}
	}
}

func (o *owners) search() {
	links := 0
	for pid, p := range o.processes {
		n, err := o.searchProcess(p, "/proc/"+strconv.Itoa(pid)+"/fd/")
		if os.IsNotExist(err) {
			delete(o.processes, pid)
		}
		links += n
	}
	o.pace.Spend(links)
}

// searchProcess reads the descriptors that are not known to be live sockets, and counts them.
func (o *owners) searchProcess(p *process, dir string) (links int, err error) {
	folder, err := os.Open(dir)
	if err != nil {
		return 0, err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(-1)
	known := p.sockets
	p.sockets = make(map[string]uint32, len(known))
	for _, name := range names {
		if inode := known[name]; o.sockets[inode] != nil {
			p.sockets[name] = inode
			continue
		}
		links++
		target, _ := os.Readlink(dir + name) // it may have been closed meanwhile
		inode, notSocket := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(target, "socket:["), "]"), 10, 32)
		if c := o.sockets[uint32(inode)]; notSocket == nil && c != nil {
			p.sockets[name] = uint32(inode)
			if c.holder == nil || p.rank == trace.Launcher { // Hydra's ranks inherit its sockets
				c.holder = p
			}
		}
	}
	return links, err
}
