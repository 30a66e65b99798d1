package rdma

import (
	"cmp"
	"math/bits"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"mpitrace/trace"
)

// ranks follows which adapters the job's processes have open, and what memory they lock.
type ranks struct {
	root string

	mu       sync.Mutex
	arrivals []*rank

	all      []*rank
	usesRDMA bool
}

type rank struct {
	trace.LockedMemory
	pid              int
	gone, limitKnown bool
	samples          uint
	pinned, resident uint64
	open             []access
	used             []string // adapters
}

// access is an adapter that a process has open.
type access struct {
	adapter string
	verbs   bool
}

// firstSamples of a rank are taken as often as the agent asks.
const firstSamples = 16

const throughVerbs, directly = true, false

func newRanks(root string) *ranks { return &ranks{root: root} }

func (s *ranks) add(number int32, pid int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.arrivals = append(s.arrivals, &rank{LockedMemory: trace.LockedMemory{Rank: number}, pid: pid})
}

// starting reports whether a rank may be about to open its adapters, so that even a short job's are seen.
func (s *ranks) starting() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.arrivals) > 0 || slices.ContainsFunc(s.all, func(r *rank) bool { return !r.gone && len(r.open) == 0 && r.samples < firstSamples })
}

func (s *ranks) process(pid int) (procfs.Proc, error) {
	fs, err := procfs.NewFS(filepath.Join(s.root, "proc"))
	if err != nil {
		return procfs.Proc{}, err
	}
	return fs.Proc(pid)
}

// sample reports whether the adapters of some rank have changed.
func (s *ranks) sample(ending bool) (changed bool) {
	s.mu.Lock()
	s.all, s.arrivals = append(s.all, s.arrivals...), nil
	s.mu.Unlock()
	for _, r := range s.all {
		if !r.gone {
			changed = s.read(r, ending) || changed
		}
	}
	return changed
}

func (s *ranks) read(r *rank, ending bool) (changed bool) {
	r.samples++
	proc, err := s.process(r.pid)
	if r.gone = os.IsNotExist(err); err != nil {
		return false
	}
	status, err := proc.NewStatus()
	if err != nil {
		return false
	}
	before := r.Peak
	r.pinned, r.resident = max(status.VmPin, status.VmLck), max(r.resident, status.VmRSS)
	r.Peak = max(r.Peak, r.pinned)
	// A library opens its adapters as it starts, so the search is ever rarer. Memory that gets pinned gives them away.
	unknown := len(r.open) == 0
	if bits.OnesCount(r.samples) != 1 && (!unknown || !ending) && (r.Peak == before || !unknown && r.samples > 2*firstSamples) {
		return false
	}
	s.readLimits(r, status.CapEff)
	// A library looks at all adapters and keeps some, so the latest search counts. At its end it closes them.
	targets, _ := proc.FileDescriptorTargets() // it may have ended meanwhile
	open := s.adaptersAmong(targets)
	if len(open) == 0 || !unknown && ending {
		return false
	}
	used := s.usedAdapters(proc, open)
	changed = !slices.Equal(used, r.used)
	r.open, r.used, s.usesRDMA = open, used, true
	return changed
}

// usedAdapters leaves out those that a process has not mapped, as it must to post work. The
// connection manager opens them all.
func (s *ranks) usedAdapters(proc procfs.Proc, open []access) (used []string) {
	if len(open) > 1 {
		mappings, _ := proc.ProcMaps() // then all count
		var paths []string
		for _, mapping := range mappings {
			paths = append(paths, mapping.Pathname)
		}
		if mapped := s.adaptersAmong(paths); len(mapped) > 0 {
			open = mapped
		}
	}
	for _, a := range open {
		used = append(used, a.adapter)
	}
	return used
}

var memlockLimits = regexp.MustCompile(`(?m)^Max locked memory +(\d+|unlimited) +(\d+|unlimited)`)

func (s *ranks) readLimits(r *rank, capabilities uint64) {
	limits := memlockLimits.FindStringSubmatch(readText(s.root, "proc", strconv.Itoa(r.pid), "limits"))
	if limits == nil {
		return
	}
	parse := func(limit string) (bytes uint64, unlimited bool) {
		bytes, err := strconv.ParseUint(limit, 10, 64)
		return bytes, err != nil
	}
	r.Limit, r.Unlimited = parse(limits[1])
	r.Hard, r.HardUnlimited = parse(limits[2])
	r.Unlimited, r.limitKnown = r.Unlimited || s.mayLockAll(r.pid, capabilities), true
}

// mayLockAll reports whether a process has CAP_IPC_LOCK where it counts: outside any user namespace.
func (s *ranks) mayLockAll(pid int, capabilities uint64) bool {
	users := strings.Fields(readText(s.root, "proc", strconv.Itoa(pid), "uid_map"))
	return capabilities&(1<<unix.CAP_IPC_LOCK) != 0 && slices.Equal(users, []string{"0", "0", "4294967295"})
}

func (s *ranks) adaptersAmong(targets []string) (open []access) {
	slices.Sort(targets)
	for _, target := range slices.Compact(targets) {
		switch name := filepath.Base(target); {
		case strings.HasPrefix(target, "/dev/infiniband/uverbs"):
			open = append(open, access{readText(s.root, "sys/class/infiniband_verbs", name, "ibdev"), throughVerbs})
		case strings.HasPrefix(target, "/dev/hfi1_"), strings.HasPrefix(target, "/dev/cxi"):
			open = append(open, access{name, directly})
		}
	}
	return open
}

// using returns the ranks that have used an adapter, in order.
func (s *ranks) using(adapter string) (numbers []int32) {
	for _, r := range s.all {
		if slices.Contains(r.used, adapter) {
			numbers = append(numbers, r.Rank)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

func (s *ranks) opened(a access) bool {
	return slices.ContainsFunc(s.all, func(r *rank) bool { return slices.Contains(r.open, a) })
}

// ofThread returns the rank that a thread belongs to, or nil. The kernel names the thread that made a
// queue pair, in the pid namespace of whoever asks.
func (s *ranks) ofThread(tid int) *rank {
	find := func(pid int) *rank {
		if i := slices.IndexFunc(s.all, func(r *rank) bool { return r.pid == pid && !r.gone }); i >= 0 {
			return s.all[i]
		}
		return nil
	}
	if r := find(tid); r != nil {
		return r
	}
	thread, err := s.process(tid)
	if err != nil {
		return nil
	}
	status, _ := thread.NewStatus() // no rank has pid 0
	return find(status.TGID)
}

func (s *ranks) memory() (bytes uint64) {
	for _, r := range s.all {
		bytes += max(r.resident, r.pinned)
	}
	return bytes
}

// locked leaves out a rank that ended before it could be read.
func (s *ranks) locked() (list []trace.LockedMemory) {
	for _, r := range s.all {
		if r.limitKnown {
			list = append(list, r.LockedMemory)
		}
	}
	slices.SortFunc(list, func(a, b trace.LockedMemory) int { return cmp.Compare(a.Rank, b.Rank) })
	return list
}
