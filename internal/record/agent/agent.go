// Package agent is the process that records one job on one host. It drains the ranks' shared
// memory, samples the host and writes the host's part. Being another process, it outlives a crash
// of the ranks, and nothing that befalls it stalls them.
package agent

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"mpitrace/internal/record/parts"
	"mpitrace/internal/record/process"
	"mpitrace/internal/record/ring"
	"mpitrace/internal/record/sockets"
	"mpitrace/shim/config"
	"mpitrace/shim/shm"
	"mpitrace/trace"
)

// Supervisor watches and seals a job that no mpitrace command wraps. It runs in the agent of
// rank 0. hostDone is closed once this host's part is complete.
type Supervisor func(recording config.Recording, job string, rank0PID int, hostDone <-chan struct{})

const (
	// firstRankPatience bounds the wait for the rank that started the agent.
	firstRankPatience = 30 * time.Second
	maxCores          = 4
	memoryTarget      = 40 << 20
)

type agent struct {
	recording config.Recording
	supervise Supervisor
	adopting  bool
	arrivals  chan arrival
	requests  chan request
	inspected chan inspection

	// These are set when the first rank arrives.
	job     string
	clock   *ring.Clock
	store   *parts.Store
	network *sockets.Watcher
	machine trace.Machine

	ranks    []*rank
	problems []string
	sites    symbols
	progress progress
	written  written

	stopListening func()
	standby       standby
	inherited     handover         // from a killed agent
	continues     map[int32]uint32 // as trace.Host has it

	hostDone   chan struct{}
	supervised chan struct{} // closed when the Supervisor has returned; nil without one
	complete   bool          // hostDone is closed, and the part may have been sealed
}

// Main runs an agent, with the arguments and descriptors that shm describes, until its ranks are gone.
func Main(args []string, supervise Supervisor) error {
	recording, err := config.Decode(os.Getenv(config.Variable))
	known := len(args) == 1 && (args[0] == shm.Listen || args[0] == shm.Adopt) || len(args) == 2 && args[0] == takeOver
	if err != nil || !known {
		return errors.New("the agent is started by the first rank on a host, not by hand")
	}
	defer wakeAnchor()
	runtime.GOMAXPROCS(min(runtime.NumCPU(), maxCores))
	debug.SetMemoryLimit(memoryTarget)
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGPIPE, syscall.SIGXFSZ)

	a := &agent{
		recording: recording, supervise: supervise, adopting: args[0] == shm.Adopt,
		arrivals: make(chan arrival), requests: make(chan request, 1024), hostDone: make(chan struct{}),
		inspected: make(chan inspection), sites: newSymbols(recording.Agent),
		continues: map[int32]uint32{}, stopListening: func() {},
	}
	if args[0] == takeOver {
		err = a.succeed(args[1])
	} else {
		err = a.begin()
	}
	if err != nil {
		return err
	}
	a.run()
	a.standby.dismiss()
	a.stopListening()
	a.network.Close()
	err = a.store.Close()
	a.awaitSupervisor()
	return err
}

// begin waits for the first rank, which tells the job.
func (a *agent) begin() (err error) {
	if a.stopListening, err = a.listen(); err != nil {
		return err
	}
	select {
	case first := <-a.arrivals:
		host, _ := os.Hostname()
		a.job = parts.JobName(a.recording.Parts, first.memory.Hello.Job, host, a.adopting)
		a.clock = ring.NewClock(first.memory.UsesCounter())
		a.start()
		a.admit(first)
		return nil
	case <-time.After(firstRankPatience):
		return errors.New("no rank came")
	}
}

func (a *agent) start() {
	host, _ := os.Hostname() // a part without a name is better than none
	a.store = parts.Create(a.recording.Parts, parts.Options{
		Job: a.job, Host: host, MaxSize: a.recording.MaxSize, MaxTotalSize: a.recording.MaxTotalSize,
		KeepFree: a.recording.KeepFree, MakeFolders: a.recording.PartsApart(),
	})
	a.network = sockets.Start(sockets.Options{BPF: a.recording.BPF, Now: a.clock.Now})
	a.machine = process.Machine()
	a.progress.moved = a.clock.Now()
	if a.adopting {
		a.problem("the agent was killed, so later calls were only counted")
	}
}

func (a *agent) run() {
	// A batch system sends SIGTERM to all, and SIGKILL later. The ranks' ends are worth staying for.
	terminate := make(chan os.Signal, 1)
	signal.Notify(terminate, syscall.SIGTERM)
	pulse := time.NewTimer(0)
	for !a.allRanks(func(r *rank) bool { return r.gone }) {
		select {
		case next := <-a.arrivals:
			if a.allRanks(func(r *rank) bool { return a.reap(r, a.clock.Now()) }) {
				_ = next.connection.Close() // a later job of the same name, which starts its own agent
				break
			}
			a.admit(next)
		case first := <-a.requests:
			a.serve(first)
		case resolved := <-a.sites.results:
			a.sites.finish(resolved)
			a.noteEvidence()
		case result := <-a.inspected:
			a.collectStacks(result)
			a.noteEvidence()
		case <-a.standby.due:
			a.renewStandby()
		case <-terminate:
			a.save(true)
		case <-pulse.C:
			a.beat()
			pulse.Reset(a.interval())
		}
	}
	if a.resolveSites(symbolPatience) || a.written.outdated {
		a.save(true)
	}
}

// noteEvidence saves new stacks and lines with the next pulse, or at once if a stall waits for them.
func (a *agent) noteEvidence() {
	a.written.outdated = true
	if a.progress.stalled {
		if a.sites.resolve(true); !a.gathering() {
			a.save(true)
		}
	}
}

func (a *agent) allRanks(holds func(*rank) bool) bool {
	for _, r := range a.ranks {
		if !holds(r) {
			return false
		}
	}
	return true
}

// serve answers a request, together with those that wait behind it: ranks tend to end at once.
func (a *agent) serve(first request) {
	batch := []request{first}
	for len(a.requests) > 0 {
		batch = append(batch, <-a.requests)
	}
	var flushing []*rank
	for _, req := range batch {
		switch req.kind {
		case shm.Flush:
			flushing = append(flushing, req.rank)
			req.rank.sampleProcess(a.clock.Now())
			req.rank.noteLeaving()
			a.written.outdated = true
		case shm.Ending:
			req.rank.sampleProcess(a.clock.Now())
			a.network.Sample() // while its sockets are open
		case disconnected:
			a.checkEnd(req.rank, req.at)
		}
	}
	// The state must not wait long for its symbols, and is saved again when they come.
	a.resolveSites(0)
	if a.written.outdated {
		a.resolveSites(50 * time.Millisecond)
		a.save(true)
	}
	if flushing != nil && a.resolveSites(symbolPatience) {
		a.save(true)
	}
	for _, r := range flushing {
		r.answerFlush(a.supervised)
	}
}

// superviseIfFirst starts the Supervisor under "mpitrace exec", in the agent that has rank 0.
func (a *agent) superviseIfFirst(r *rank) {
	if a.recording.Output == "" || r.hello.Rank != 0 || a.supervised != nil {
		return
	}
	a.supervised, r.supervises = make(chan struct{}), true
	go func() {
		defer close(a.supervised)
		a.supervise(a.recording, a.job, r.hello.PID, a.hostDone)
	}()
}

func (a *agent) awaitSupervisor() {
	if a.supervised != nil {
		<-a.supervised
	}
}
