package process

import (
	"slices"
	"strings"
	"time"

	"mpitrace/trace"
)

const (
	// leastAsleep is more than the tick by which the kernel's account of a running thread lags.
	leastAsleep = 5 * time.Millisecond
	// mostLooksOwed bounds the sleep that earlier looks missed and one wait is charged with.
	mostLooksOwed = 4
	// From manySleeps between two looks on, waits are so brief that most looks miss them.
	manySleeps = 10
	// longestGap between two looks is a pause of the agent too, as when the job is frozen.
	longestGap = 5 * time.Second
	// idleLook is how often a later thread is looked at while it does not run.
	idleLook = time.Second
	// leastCharged is the time that is worth a sample, or reading how it divides into user and kernel.
	leastCharged = 4 * tick
)

// Spent is some time of a thread, and what it did then.
type Spent struct {
	State         trace.CPUState
	Syscall, File string
	Stack         Sampled
	Time          time.Duration
}

// Accounts follows the time of a rank that perf's samples of user code lack. The kernel's accounts
// say how much there is, and a look at /proc what it was for. It never stops a thread, and never
// asks a file system anything. It is for one goroutine.
type Accounts struct {
	pid    int
	walker *Walker
	files  files
}

// NewAccounts shares the rank's walker.
func NewAccounts(pid int, walker *Walker) *Accounts {
	return &Accounts{pid: pid, walker: walker, files: files{dir: processDir(pid), uses: map[string]*trace.FileUse{}, lastNames: map[int]string{}}}
}

// Account is that of one thread. The zero value is ready.
type Account struct {
	at           trace.Time
	schedule     schedule
	user, system time.Duration
	// What is not yet charged to anything.
	asleep, preempted, ran time.Duration

	wait *Spent // in which the last look found it
	// brief is the last wait that was seen, if it was one of many. It stands for those that looks miss.
	brief *Spent
	idle  bool
	io    ioCounters
	// When io was read, and the sleeps until then.
	charged trace.Time
	sleeps  int64
	clues   []clue
}

// schedule is a thread's schedstat.
type schedule struct {
	ran, delay time.Duration
	turns      int64 // on a core
}

func (d procDir) schedstat() (s schedule) {
	text, _ := d.read("schedstat")
	if fields := strings.Fields(text); len(fields) > 2 {
		s = schedule{time.Duration(number(fields[0])), time.Duration(number(fields[1])), number(fields[2])}
	}
	return s
}

// Look returns how a thread has spent its time since the last look, with user time only if that is wanted.
func (a *Accounts) Look(tid int, t *Account, now trace.Time, withUser bool) (spent []Spent) {
	elapsed := time.Duration(now - t.at)
	if t.idle && tid != a.pid && elapsed < idleLook {
		return nil
	}
	dir, before := processDir(a.pid).thread(tid), t.schedule
	s := dir.schedstat()
	if s.ran == 0 { // some kernels keep none
		times, err := dir.stat()
		if err != nil {
			return nil
		}
		s.ran = times.user + times.system
	}
	if t.at == 0 || elapsed > longestGap {
		times, _ := dir.stat() // if it has gone, the next look sees that
		*t = Account{at: now, schedule: s, user: times.user, system: times.system, io: dir.ioCounters(), sleeps: dir.sleeps()}
		return nil
	}
	t.at, t.schedule, t.idle = now, s, s == before && s.turns > 0
	t.ran, t.preempted = t.ran+s.ran-before.ran, t.preempted+s.delay-before.delay
	// A thread that kept its core did not sleep: the rest went to a hypervisor or to interrupts.
	if away := elapsed - (s.ran - before.ran) - (s.delay - before.delay); s.turns != before.turns || s.turns == 0 || away.Abs() > elapsed/4 {
		t.asleep = max(min(t.asleep+away, mostLooksOwed*elapsed), -leastAsleep)
	}
	if !t.idle || t.wait == nil {
		t.wait = a.lookAtWait(tid, dir, t)
	}
	switch many := s.turns-before.turns >= manySleeps; {
	case t.wait != nil && many:
		t.brief = t.wait
	case t.wait != nil:
		t.brief = nil
	case many && t.asleep >= leastAsleep && t.brief != nil:
		if t.wait = t.brief; isPath(t.wait.File) {
			t.addClue(clue{Spent: *t.wait, at: now})
		}
	}
	if t.wait != nil && t.asleep > 0 {
		t.wait.Time, t.asleep = t.asleep, 0
		spent = append(spent, *t.wait)
	}
	if t.preempted >= leastCharged {
		spent, t.preempted = append(spent, Spent{State: trace.Preempted, Time: t.preempted}), 0
	}
	if t.ran >= leastCharged || t.ran > 0 && t.wait != nil {
		spent = append(spent, a.chargeRun(tid, dir, t, withUser)...)
	}
	return spent
}

// lookAtWait returns nil for a thread that runs, or has not slept to speak of.
func (a *Accounts) lookAtWait(tid int, dir procDir, t *Account) *Spent {
	if t.asleep < leastAsleep {
		return nil
	}
	w, err := dir.wait()
	if w == nil && err == nil {
		return nil
	}
	times, gone := dir.stat()
	switch {
	case gone != nil || times.ended() || w == nil && times.state == running:
		return nil
	case times.state == stopped || times.state == traced:
		return &Spent{State: trace.Stopped}
	case w == nil: // only those who may trace see the call
		return &Spent{State: trace.OffCPU}
	}
	s := &Spent{State: trace.OffCPU, Syscall: w.kind().name}
	s.File, s.Stack = a.fileOf(tid, w), a.walker.Waiting(tid, w.pc, w.sp)
	// What was read holds if the thread has not left the call, or is back in it.
	if again, _ := dir.wait(); (again == nil || again.sp != w.sp || again.pc != w.pc) && !a.sameCallers(tid, w, s.Stack) {
		s.Stack = Sampled{}
		if w.kind().on != descriptor {
			s.File = ""
		}
	}
	if s.File == "" && w.usesFiles() {
		s.File = a.files.latest
	}
	if isPath(s.File) && times.state == interruptible {
		// A named pipe has a path too.
		if where, _ := dir.read("wchan"); strings.Contains(where, "pipe") || where == "wait_for_partner" || where == "fifo_open" {
			s.File = aPipe
		}
	}
	if isPath(s.File) {
		t.addClue(clue{Spent: *s, at: t.at, size: w.size()})
	}
	return s
}

// sameCallers serves waits that are shorter than an unwinding. A stack that was read as it changed
// is broken, or differs from a second reading.
func (a *Accounts) sameCallers(tid int, w *wait, stack Sampled) bool {
	if !stack.Whole || w.kind().on != descriptor {
		return false
	}
	again := a.walker.Waiting(tid, w.pc, w.sp)
	return slices.EqualFunc(stack.Sites, again.Sites, func(x, y trace.Site) bool { return x.ID == y.ID })
}

func (a *Accounts) chargeRun(tid int, dir procDir, t *Account, withUser bool) (spent []Spent) {
	times, err := dir.stat()
	if err != nil {
		return nil
	}
	user, system := times.user-t.user, times.system-t.system
	t.user, t.system, t.ran = times.user, times.system, 0
	if withUser && user > 0 {
		spent = append(spent, Spent{Stack: a.walker.running(tid), Time: user})
	}
	if system > 0 || t.wait != nil && isPath(t.wait.File) {
		spent = append(spent, a.chargeKernel(dir, t, system)...)
	}
	return spent
}

// running returns what can be had of a thread that runs, without perf events: its Python frames.
func (w *Walker) running(tid int) Sampled {
	rank := w.target(tid)
	s := rank.sampled(tid, nil, false, rank.pythonStack(tid))
	s.PythonLate = len(s.Sites) > 0
	return s
}
