package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"mpitrace/analyze"
	"mpitrace/internal/present/words"
	"mpitrace/internal/record/attach"
	"mpitrace/internal/record/launch/child"
	"mpitrace/internal/record/parts"
	recorded "mpitrace/internal/record/process"
	"mpitrace/shim/fingerprint"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

const (
	// firstLook is the pause before the first look at the launchers. It doubles from there.
	firstLook = 250 * time.Millisecond
	// treeWidth is how many daemons Open MPI keeps connected to the launcher itself.
	treeWidth = 64
	// sshFailed is the status of ssh when it can't log in, which launchers pass on.
	sshFailed = 255
)

// A hostsWatch applies the stall threshold to launchers that wait for their hosts. Such a launcher
// has more remote shells than connections from daemons. So a script's other work, a wait in a
// queue and ranks that are slow to call MPI never count.
type hostsWatch struct {
	*session
	threshold   time.Duration
	waits       map[int]*hostsWait // by the launcher's pid
	terminating sync.WaitGroup
}

// A hostsWait is what has been seen of one launcher.
type hostsWait struct {
	// All that it ever had, since a daemon that has done its work may leave its shell behind.
	shells map[int]bool
	peers  map[string]bool

	since  time.Time // of the last host to join; zero unless it waits
	seen   time.Time // when it was last looked at
	launch trace.Launch
	job    string
	store  *parts.Store    // nil until the wait is worth a record
	older  map[string]bool // the jobs from before it
}

// watchHosts runs until the function that it returns is called, with how the command ended. That
// leaves the launches that failed in the parts, and reports whether it had ended one.
func (s *session) watchHosts() (stop func(child.Exit) (killed bool)) {
	w := &hostsWatch{session: s, threshold: max(s.recording.StallAfter, analyze.SetUpGrace), waits: map[int]*hostsWait{}}
	stopping, looks := make(chan struct{}), make(chan []attach.Starting)
	go func() { // nothing waits for it, as /proc may block
		defer s.recoverPanic()
		for pause := firstLook; ; pause = min(2*pause, w.threshold/8) {
			time.Sleep(pause)
			select {
			case <-stopping:
				return
			case looks <- attach.LaunchersBelow(child.RelayPID()):
			}
		}
	}()
	var watching sync.WaitGroup
	watching.Go(func() {
		defer s.recoverPanic()
		for {
			select {
			case <-stopping:
				return
			case launchers := <-looks:
				w.review(launchers)
			}
		}
	})
	return func(exit child.Exit) (killed bool) {
		close(stopping)
		watching.Wait()
		w.terminating.Wait()
		for _, wait := range w.waits {
			w.conclude(wait, exit)
			killed = killed || wait.launch.Killed
		}
		return killed
	}
}

func (w *hostsWatch) review(launchers []attach.Starting) {
	for _, l := range launchers {
		if w.waits[l.PID] == nil && len(l.Shells) > 0 {
			w.waits[l.PID] = &hostsWait{shells: map[int]bool{}, peers: map[string]bool{}}
		}
		if wait := w.waits[l.PID]; wait != nil && !wait.launch.Killed {
			w.follow(l, wait)
		}
	}
}

// absent takes in a look, and returns the number of hosts that have not joined.
func (wait *hostsWait) absent(shells []int, peers []string) int {
	for _, shell := range shells {
		wait.shells[shell] = true
	}
	for _, peer := range peers {
		wait.peers[peer] = true
	}
	if len(wait.peers) >= treeWidth {
		return 0
	}
	return max(min(len(shells)-len(peers), len(wait.shells)-len(wait.peers)), 0)
}

func (w *hostsWatch) follow(l attach.Starting, wait *hostsWait) {
	absent := wait.absent(l.Shells, l.Peers)
	if absent == 0 || len(wait.peers) > wait.launch.Joined {
		if wait.launch.Stalled && absent == 0 {
			say(w.messages, "the hosts of %s have joined, and the job goes on", l.Name)
		}
		w.retract(wait)
	}
	if absent == 0 {
		return
	}
	if wait.since.IsZero() {
		wait.since, wait.seen, wait.older = time.Now(), time.Now(), w.wholeJobs()
	}
	// A long gap between looks is a suspension of the whole job, and no wait.
	told, waited := wait.launch.Stalled, wait.launch.Waited+min(time.Since(wait.seen), w.threshold/4)
	wait.seen = time.Now()
	if !told && (wait.launch.Unjoined == nil || waited >= w.threshold/4) {
		wait.launch.Unjoined = l.Unjoined()
	}
	wait.launch = trace.Launch{
		Launcher: l.Name, Waited: waited, Stalled: waited >= w.threshold,
		Absent: absent, Joined: len(wait.peers), Unjoined: wait.launch.Unjoined, ShellStatus: l.ShellStatus,
	}
	job, hasRanks := w.jobOf(l)
	if job != wait.job {
		w.removePart(wait)
		wait.job = job
	}
	if waited < w.threshold/4 {
		return
	}
	// Ranks that wait in MPI_Init make it a stall like any other, which the watcher tells and ends.
	tell := wait.launch.Stalled && !told && !hasRanks
	wait.launch.Killed = tell && w.recording.KillOnStall
	wait.launch.Over = wait.launch.Killed
	w.write(wait)
	if tell {
		w.tell(l, wait)
	}
}

// jobOf names a launcher's job. MPICH's starts ranks on the hosts that have joined, and the others start none.
func (w *hostsWatch) jobOf(l attach.Starting) (job string, hasRanks bool) {
	for _, pulse := range w.pulses() {
		byPort := slices.ContainsFunc(l.Ports, func(port string) bool { return strings.HasSuffix(pulse.Job, ":"+port+".0") })
		if pulse.Job == l.Job || byPort {
			return pulse.Job, true
		}
	}
	return fmt.Sprint("launch-", l.PID), false
}

// wholeJobs returns the jobs of which every rank has called MPI.
func (w *hostsWatch) wholeJobs() map[string]bool {
	ranks, whole := map[string]int{}, map[string]bool{}
	for _, pulse := range w.pulses() {
		if ranks[pulse.Job] += pulse.Ranks; ranks[pulse.Job] >= pulse.JobSize {
			whole[pulse.Job] = true
		}
	}
	return whole
}

func (w *hostsWatch) tell(l attach.Starting, wait *hostsWait) {
	reporter := &watcher{session: w.session}
	headline := l.Name + " has waited for its hosts for " + words.Duration(wait.launch.Waited)
	var acting *action
	if r, err := reporter.analyze(wait.job); err == nil {
		reporter.tell(r, headline)
		acting = w.act(r)
	} else {
		say(w.messages, "warning: %s, and there is no diagnosis: %v", headline, err)
	}
	if !wait.launch.Killed {
		return
	}
	if acting != nil {
		w.announceGrace()
	}
	say(w.messages, "ending the job, as --kill-on-stall asks")
	child.SetStatus(stallStatus)
	if launcher, lives := readProcessTable().find(l.PID); lives {
		w.terminating.Go(func() {
			acting.await()
			target{roots: []process{launcher}}.terminate()
		})
	}
}

// conclude keeps a wait only if it was the launcher's end: the hosts may have joined after the last look.
func (w *hostsWatch) conclude(wait *hostsWait, exit child.Exit) {
	l := &wait.launch
	failed := exit.Status == sshFailed || (exit.Status != 0 || exit.Asked != 0) && wait.store != nil
	if !l.Killed && (wait.since.IsZero() || !failed || len(w.wholeJobs()) > len(wait.older)) {
		w.retract(wait)
		return
	}
	l.Over = true
	w.write(wait)
}

func (w *hostsWatch) write(wait *hostsWait) {
	if wait.store == nil {
		wait.store = w.launchPart(wait.job)
	}
	w.writeLaunch(wait.store, wait.launch, wait.since)
}

func (w *hostsWatch) retract(wait *hostsWait) {
	w.removePart(wait)
	wait.since, wait.launch = time.Time{}, trace.Launch{}
}

func (w *hostsWatch) removePart(wait *hostsWait) {
	if wait.store != nil {
		host, _ := os.Hostname()
		_ = wait.store.Close()
		_ = os.RemoveAll(filepath.Join(w.recording.Parts, layout.FolderName(wait.job, host, uint64(wait.store.Part()))))
		wait.store = nil
		w.launchParts.Add(-1)
	}
}

// launchPart returns the store of a part that has no ranks.
func (s *session) launchPart(job string) *parts.Store {
	host, _ := os.Hostname()
	s.launchParts.Add(1)
	return parts.Create(s.recording.Parts, parts.Options{Job: job, Host: host, NoSync: true})
}

func (s *session) writeLaunch(store *parts.Store, launch trace.Launch, start time.Time) {
	// Sealing reports a disk that takes nothing.
	_ = store.WriteState(&trace.Host{
		User: recorded.User(), BatchJob: fingerprint.BatchJob(os.Environ()),
		Launch: &launch, StallAfter: s.recording.StallAfter, Final: true, Clock: []trace.ClockSample{{Wall: start.UnixNano()}},
	})
}
