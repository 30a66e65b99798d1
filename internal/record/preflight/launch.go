package preflight

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/internal/present/words"
	"mpitrace/internal/record/attach"
	"mpitrace/internal/record/process"
	"mpitrace/trace"
)

const (
	// endTime is how long a launcher gets to end by itself, and again after SIGTERM.
	endTime = 1200 * time.Millisecond
	// sshFailed is the status of ssh when it can't log in, which launchers pass on.
	sshFailed  = 255
	outputName = "output"
	// patience multiplies the wait for a launcher whose delay nothing else explains.
	patience = 4
)

// A launch is the user's launcher with probes for its program.
type launch struct {
	folder
	command attach.Command
	probe   []string
	wait    time.Duration
	notes   io.Writer
	record  trace.Preflight

	cmd   *exec.Cmd
	ended chan struct{}
	// spared are this process and the children that it began with, such as the tee of "> >(tee log)".
	spared []int

	// Where the launcher fails, given has the hosts that its remote shell is tried on.
	given      []string
	unjoined   []trace.UnjoinedHost
	failures   sync.Map // of the remote shells, by host
	stopShells context.CancelFunc
	shells     sync.WaitGroup
}

func newLaunch(f folder, opts Options) (*launch, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	command, isLauncher := attach.ParseCommand(opts.Command, os.Environ())
	if !isLauncher {
		return nil, fmt.Errorf("%s is no launcher that preflight knows: begin the line with mpirun, mpiexec or srun itself, and not with a script", opts.Command[0])
	}
	l := &launch{folder: f, command: command, probe: []string{executable, ProbeCommand, string(f)}, wait: opts.Wait, notes: opts.Notes, stopShells: func() {}}
	argv, program, err := command.Substitute(l.probe)
	if err != nil {
		return nil, err
	}
	l.cmd, l.record = exec.Command(argv[0], argv[1:]...), trace.Preflight{Launcher: filepath.Base(argv[0]), Program: program}
	l.record.Origin, err = os.Hostname()
	return l, err
}

func (l *launch) start() error {
	output, err := os.Create(l.path(outputName))
	if err != nil {
		return err
	}
	defer output.Close()
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // so that end finds daemons that have left their parents
	l.spared = process.Family(os.Getpid())
	l.cmd.Stdout, l.cmd.Stderr = output, output
	l.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
	started := make(chan error)
	l.ended = make(chan struct{})
	go func() {
		defer close(l.ended)
		runtime.LockOSThread() // the child gets its signal when the thread that started it ends
		err := l.cmd.Start()
		if started <- err; err == nil {
			_ = l.cmd.Wait() // ProcessState has the outcome
		}
	}()
	return <-started
}

func (l *launch) endsWithin(limit time.Duration) bool {
	select {
	case <-l.ended:
		return true
	case <-time.After(limit):
		return false
	}
}

// started returns the hosts on which ranks have run, and whether all have. Of a launcher that does
// not tell the job's size, that is never known.
func (l *launch) started() (hosts []string, ranks, size int) {
	for _, name := range l.list("rank") {
		if fields := strings.SplitN(name, ",", 3); len(fields) == 3 {
			n, _ := strconv.Atoi(fields[1])
			hosts, ranks, size = append(hosts, fields[2]), ranks+1, max(size, n)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(hosts))), ranks, size
}

// awaitProbes returns when each host has a probe, or has had its time.
func (l *launch) awaitProbes(ctx context.Context) error {
	var progress, joined int
	var told bool
	limit := l.wait
	if l.command.Queues() { // a node's prolog may be slow, and there is no other way to reach it
		limit *= patience
	}
	for since, looked := time.Now(), time.Now(); ; {
		ended := l.endsWithin(pollInterval)
		hosts, ranks, size := l.started()
		reported := len(l.list("host"))
		if ranks > 0 && ranks == size && reported >= len(hosts) {
			return nil
		}
		if err := errors.Join(context.Cause(ctx), l.checkShared()); err != nil {
			return err
		}
		if time.Since(looked) > l.wait/8 {
			for _, look := range attach.LaunchersBelow(os.Getpid()) {
				joined = max(joined, len(look.Peers))
			}
			looked = time.Now()
		}
		queued := ranks == 0 && l.queued()
		if queued && !told {
			told = true
			fmt.Fprintf(l.notes, "mpitrace: %s waits in the queue\n", l.record.Launcher)
		}
		if now := ranks + reported + joined; now > progress || queued {
			progress, since = now, time.Now()
		}
		switch {
		case ended && (l.cmd.ProcessState.ExitCode() != sshFailed || len(l.command.Hosts()) == 0):
			return fmt.Errorf("%s ended with %v before its probes ran, of which it was to start one on each host as\n  %s\n%s",
				l.record.Launcher, l.cmd.ProcessState, strings.Join(l.cmd.Args, " "), l.shortOutput())
		case ended, time.Since(since) > limit:
			if ranks > 0 && size == 0 {
				return nil
			}
			return l.reachDirectly(ctx, hosts)
		}
	}
}

// awaitRanks gives more time to a launcher that may only be slow.
func (l *launch) awaitRanks(ctx context.Context) error {
	for start := time.Now(); time.Since(start) < (patience-1)*l.wait && ctx.Err() == nil; {
		if _, ranks, size := l.started(); ranks > 0 && ranks >= size || l.endsWithin(pollInterval) {
			break
		}
	}
	return context.Cause(ctx)
}

func (l *launch) output() string {
	output, _ := os.ReadFile(l.path(outputName)) // it only adds to what is known
	return string(output)
}

// queued goes by what srun says.
func (l *launch) queued() bool {
	output := l.output()
	return strings.Contains(output, "queued and waiting for resources") && !strings.Contains(output, "has been allocated resources")
}

// shortOutput keeps both ends, as Open MPI names the cause first and others name it last.
func (l *launch) shortOutput() string {
	const each = 10
	lines := strings.Split(strings.TrimSpace(l.output()), "\n")
	if len(lines) > 2*each+1 {
		lines = slices.Replace(lines, each, len(lines)-each, "...")
	}
	return strings.Join(lines, "\n")
}

func (l *launch) checkShared() error {
	var hosts []string
	for line := range strings.Lines(l.output()) {
		if _, host, found := strings.Cut(line, unsharedMark); found && strings.HasSuffix(host, "\n") {
			hosts = append(hosts, strings.TrimSpace(host))
		}
	}
	if hosts == nil {
		return nil
	}
	return fmt.Errorf("%s can't read %s: run preflight in a folder that all hosts share, or name a file in one with -o",
		words.List(slices.Compact(slices.Sorted(slices.Values(hosts)))), filepath.Dir(string(l.folder)))
}

// reachDirectly starts the missing probes through the launcher's remote shell. A fault that stops the
// launcher's own connections often lets ssh pass, and can then be named. The launcher runs on.
func (l *launch) reachDirectly(ctx context.Context, started []string) error {
	for _, look := range attach.LaunchersBelow(os.Getpid()) {
		l.unjoined = look.Unjoined()
	}
	l.given = slices.DeleteFunc(l.command.AllHosts(ctx), func(given string) bool {
		return slices.ContainsFunc(started, func(host string) bool { return sameHost(host, given) })
	})
	if l.command.Queues() { // it has no remote shell
		return nil
	}
	var shells context.Context
	shells, l.stopShells = context.WithCancel(ctx)
	for i, host := range l.given {
		l.shells.Go(func() {
			if err := l.command.RunOn(shells, host, append(slices.Clone(l.probe), strconv.Itoa(i))); err != nil && shells.Err() == nil {
				l.failures.Store(host, "the remote shell said: "+err.Error())
			}
		})
	}
	for since, left := time.Now(), len(l.given); left > 0 && time.Since(since) < l.wait; {
		if err := pause(ctx); err != nil {
			return err
		}
		names, reported, now := l.reached(), l.list("host"), 0
		for _, host := range l.given {
			if _, failed := l.failures.Load(host); !failed && !slices.Contains(reported, names[host]) {
				now++
			}
		}
		if now < left {
			since, left = time.Now(), now
		}
	}
	return nil
}

func sameHost(a, b string) bool {
	return a == b || strings.HasPrefix(a, b+".") || strings.HasPrefix(b, a+".")
}

// reached returns the hosts' own names, by those under which a remote shell reached them.
func (l *launch) reached() map[string]string {
	names := map[string]string{}
	for _, name := range l.list("shell") {
		index, host, _ := strings.Cut(name, ",")
		if i, err := strconv.Atoi(index); err == nil && i >= 0 && i < len(l.given) {
			names[l.given[i]] = host
		}
	}
	return names
}

// conclude says how far the launcher has come by the end of the test.
func (l *launch) conclude(tested map[string]*trace.Host) *trace.Preflight {
	started, ranks, size := l.started()
	r := &l.record
	for _, name := range started {
		if tested[name] == nil {
			r.Unreached = append(r.Unreached, trace.UnreachedHost{Name: name, Why: "its probe started, but did not report before the test"})
		}
	}
	if r.Incomplete = ranks == 0 || ranks < size; !r.Incomplete {
		return r
	}
	names := l.reached()
	for _, host := range l.given {
		name, reached := names[host]
		if !reached {
			name = host
		}
		if slices.ContainsFunc(started, func(other string) bool { return sameHost(other, name) }) {
			continue
		}
		// Open MPI starts no rank until all hosts have joined.
		if ranks > 0 || slices.ContainsFunc(l.unjoined, func(h trace.UnjoinedHost) bool { return h.Name == host }) {
			r.Absent = append(r.Absent, name)
		}
		if tested[name] == nil {
			why, _ := l.failures.LoadOrStore(host, "")
			r.Unreached = append(r.Unreached, trace.UnreachedHost{Name: name, Why: why.(string)})
		}
	}
	return r
}

// end leaves no process. A launcher that is cut off from a host would wait for ever.
func (l *launch) end() {
	l.stopShells()
	_, ranks, size := l.started()
	if ranks == 0 || ranks < size || !l.endsWithin(endTime) {
		_ = l.cmd.Process.Signal(syscall.SIGTERM)
		l.endsWithin(endTime)
		l.killFamily()
	}
	l.shells.Wait()
}

// killFamily looks again until none is new, since a process may fork between the look and its end.
func (l *launch) killFamily() {
	done := append([]int{os.Getpid()}, l.spared...)
	for before := 0; before < len(done); {
		before = len(done)
		for _, pid := range process.Family(os.Getpid()) {
			if !slices.Contains(done, pid) {
				_ = unix.Kill(pid, unix.SIGKILL)
				done = append(done, pid)
			}
		}
	}
}
