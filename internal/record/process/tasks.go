package process

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mpitrace/internal/record/stacks/unwind"
	"mpitrace/trace"
)

const (
	// observation is how long running threads are watched before one is stopped. On a crowded host
	// it is repeated until they have had a core for leastRunTime, or have waited.
	observation, mostObservations = 25 * time.Millisecond, 8
	leastRunTime                  = time.Millisecond
	// leastWork is the CPU time between two waits below which a thread only wakes to wait again.
	leastWork = 200 * time.Microsecond
)

// Tasks says what each thread of a rank is doing, without At. It leaves out skipTIDs and the helper
// threads of MPI libraries. Those of inMPITIDs have no activity, unless they are suspended. The
// sites of the stacks have no symbols yet.
//
// It takes about 25 ms, mostly asleep, if a thread is running.
func Tasks(pid int, skipTIDs, inMPITIDs []int) ([]trace.Task, []trace.Site) {
	threads := listThreads(pid, skipTIDs, inMPITIDs)
	if len(threads) == 0 {
		return nil, nil
	}
	rank := openTarget(pid, threads[0].tid)
	defer rank.close()
	for i := 0; i < mostObservations && slices.ContainsFunc(threads, func(t *thread) bool {
		return t.before.state == running && (i == 0 || !t.inMPI && t.unseen())
	}); i++ {
		time.Sleep(observation)
	}
	var tasks []trace.Task
	var sites []trace.Site
	for _, t := range threads {
		task, frames, alive := t.inspect(rank)
		if !alive || t.tid != pid && !t.inMPI && isHelper(frames) {
			continue
		}
		sites = rank.setStack(&task, frames, sites)
		tasks = append(tasks, task)
	}
	return tasks, sites
}

// setStack gives a task its frames and traceback, and appends their sites.
func (t *target) setStack(task *trace.Task, frames []unwind.Frame, sites []trace.Site) []trace.Site {
	inside, outside := splitAtShim(frames)
	stack := append(sitesOf(inside), sitesOf(outside)...)
	for _, site := range stack {
		task.Stack = append(task.Stack, site.ID)
		if site.ID != 0 && !slices.ContainsFunc(sites, func(s trace.Site) bool { return s.ID == site.ID }) {
			sites = append(sites, site)
		}
	}
	for _, site := range t.raisedAt(task.TID) {
		task.Exception, task.RaisedAt, sites = true, append(task.RaisedAt, site.ID), append(sites, site)
	}
	task.MPIFrames = len(inside)
	for _, frame := range frames {
		task.LeftOut += frame.LeftOut
	}
	return sites
}

// splitAtShim parts a stack where the program calls MPI, and drops mpitrace's own frames.
func splitAtShim(frames []unwind.Frame) (inside, outside []unwind.Frame) {
	for i, frame := range slices.Backward(frames) {
		if isOurs(frame) {
			return slices.DeleteFunc(slices.Clone(frames[:i]), isOurs), frames[i+1:]
		}
	}
	return nil, frames
}

func isOurs(frame unwind.Frame) bool {
	return strings.HasPrefix(filepath.Base(frame.Module), "libmpitrace-")
}

// sitesOf has a zero site where frames are left out.
func sitesOf(frames []unwind.Frame) []trace.Site {
	sites := make([]trace.Site, len(frames))
	for i, frame := range frames {
		if frame.Python != nil {
			sites[i] = *frame.Python
		} else if frame.LeftOut == 0 {
			sites[i] = trace.NativeSite(frame.Module, frame.Offset)
		}
	}
	return sites
}

// thread holds how a thread stood when the observation began.
type thread struct {
	tid    int
	dir    procDir
	inMPI  bool
	before stat
	waits  int64
	ran    time.Duration
	python pythonStack
}

func listThreads(pid int, skipTIDs, inMPITIDs []int) []*thread {
	var threads []*thread
	entries, _ := os.ReadDir(processDir(pid).path("task")) // a rank that has ended has none
	for _, entry := range entries {
		tid := int(number(entry.Name()))
		if slices.Contains(skipTIDs, tid) {
			continue
		}
		t := &thread{tid: tid, dir: processDir(pid).thread(tid), inMPI: slices.Contains(inMPITIDs, tid)}
		var err error
		if t.before, err = t.dir.stat(); err == nil && !t.before.ended() {
			t.waits = t.countWaits()
			t.ran, _ = t.dir.schedule()
			threads = append(threads, t)
		}
	}
	slices.SortFunc(threads, func(a, b *thread) int { return cmp.Compare(a.tid, b.tid) })
	return threads
}

func (t *thread) countWaits() int64 { return t.dir.sleeps() }

func (d procDir) sleeps() int64 { return d.status("voluntary_ctxt_switches") }

// since returns the CPU time and the waits of the observation so far.
func (t *thread) since() (ran time.Duration, waits int64) {
	ran, _ = t.dir.schedule()
	return ran - t.ran, t.countWaits() - t.waits
}

func (t *thread) unseen() bool {
	ran, waits := t.since()
	return t.ran > 0 && ran < leastRunTime && waits == 0 // some kernels do not count CPU time
}

// sleepsInLoop tells a loop of short sleeps, which may be caught awake, from work with waits between.
func (t *thread) sleepsInLoop() bool {
	ran, waits := t.since()
	return t.ran > 0 && ran < time.Duration(waits)*leastWork
}

func (t *thread) inspect(rank *target) (task trace.Task, frames []unwind.Frame, alive bool) {
	now, err := t.dir.stat()
	if err != nil || now.ended() {
		return task, nil, false
	}
	task.TID = t.tid
	suspended := t.dir.suspended(now.state)
	if t.inMPI {
		frames, err = t.stackInMPI(rank, now.state == interruptible && !suspended)
	} else {
		frames, err = t.examine(rank, &task, now, suspended)
	}
	if err != nil {
		task.NoStack = err.Error()
	}
	if suspended {
		task.Activity = trace.Suspended
	}
	return task, t.withPython(rank, &task, frames), !errors.Is(err, errEnded)
}

// examine fills the thread's activity and returns its stack. An error beside frames says why the outer
// ones are missing.
func (t *thread) examine(rank *target, task *trace.Task, now stat, suspended bool) ([]unwind.Frame, error) {
	w, err := t.dir.wait()
	if err != nil || rank.err != nil {
		t.describeFromOutside(task, now)
		return nil, cmp.Or(rank.err, denied(err))
	}
	if w == nil {
		task.Activity = trace.Computing
		return t.runningStack(rank, task, now)
	}
	if t.before.state == running && t.countWaits() > t.waits+1 && now.user > t.before.user && !t.sleepsInLoop() {
		task.Activity = trace.Computing // with short waits between
	} else {
		rank.describeWait(task, w)
	}
	return t.waitingStack(rank, w, now.state == interruptible && !suspended)
}

// describeFromOutside uses the little that /proc shows to those who may not trace.
func (t *thread) describeFromOutside(task *trace.Task, now stat) {
	where, _ := t.dir.read("wchan")
	switch {
	case now.state == running:
		task.Activity = trace.Computing
	case strings.Contains(where, "nanosleep"):
		task.Activity = trace.Sleeping
	default:
		task.Activity = trace.Blocked
	}
}

// helperLibraries start threads of their own.
var helperLibraries = []string{
	"libmpi", "libopen-pal", "libopen-rte", "libpmix", "libprrte", "libevent", "mca_", "libucs", "libucp", "libuct",
	"libfabric", "libpsm", "libhcoll",
}

// isHelper says whether a thread's first function, the C library's own aside, is one of MPI's. A
// thread of the program that is in an MPI call began in the program.
func isHelper(frames []unwind.Frame) bool {
	for _, frame := range slices.Backward(frames) {
		if !hasPrefix(filepath.Base(frame.Module), "libc.so", "libc-", "libpthread") {
			return inMPILibrary(frame)
		}
	}
	return false
}

func inMPILibrary(frame unwind.Frame) bool {
	return !isOurs(frame) && hasPrefix(filepath.Base(frame.Module), helperLibraries...)
}

func hasPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
