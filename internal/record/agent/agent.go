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

// A FailureTeller speaks through the stderr of a rank that fails in site mode, while that is held.
// Most launchers listen no more once it has ended.
type FailureTeller func(recording config.Recording, pid int)

const (
	// firstRankTimeout bounds the wait for the rank that started the agent.
	firstRankTimeout = 30 * time.Second
	maxCores         = 4
	memoryTarget     = 40 << 20
)

type agent struct {
	recording config.Recording
	supervise Supervisor
	tell      FailureTeller
	adopting  bool
	// These are set by Observe.
	pulseLimit, givenSize int

	arrivals chan arrival
	requests chan request
	gathered chan *runner
	wrote    chan func()   // what follows a write
	done     chan struct{} // closed when the loop has ended

	// These are set once the job is known.
	job          string
	clock        *ring.Clock
	store        store
	history      *historyQueue
	sockets      *sockets.Watcher
	machine      trace.Machine
	user         string
	sources      []*runner
	symbolizer   *runner
	socketReader *runner

	ranks    []*rank
	late     lateRanks
	network  *trace.Network
	memory   memoryUse
	problems []string
	sites    symbols
	samples  samples
	progress progress
	ending   ending
	written  written

	contention contention
	transports transports

	stopListening func()
	standby       standby
	inherited     handover         // from a killed agent
	continues     map[int32]uint32 // as trace.Host has it

	hostDone   chan struct{}
	supervised chan struct{} // closed when the Supervisor has returned; nil without one
	complete   bool          // hostDone is closed, and the part may have been sealed
}

// Main runs an agent, with the arguments and descriptors that shm describes, until its ranks are gone.
func Main(args []string, supervise Supervisor, tell FailureTeller, find RankFinder) error {
	recording, err := config.Decode(os.Getenv(config.Variable))
	known := len(args) == 1 && (args[0] == shm.Listen || args[0] == shm.Adopt) || len(args) == 2 && args[0] == takeOver
	if err != nil || !known {
		return errors.New("the agent is started by the first rank on a host, not by hand")
	}
	defer wakeAnchor()
	runtime.GOMAXPROCS(min(runtime.NumCPU(), maxCores))
	debug.SetMemoryLimit(memoryTarget)
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGPIPE, syscall.SIGXFSZ)

	a := newAgent(recording)
	a.supervise, a.tell, a.late.find, a.adopting = supervise, tell, find, args[0] == shm.Adopt
	if args[0] == takeOver {
		err = a.succeed(args[1])
	} else {
		err = a.begin()
	}
	if err != nil {
		return err
	}
	// A batch system sends SIGTERM to all, and SIGKILL later. The ranks' ends are worth staying for.
	terminate := make(chan os.Signal, 1)
	signal.Notify(terminate, syscall.SIGTERM)
	a.run(terminate)
	err = a.close()
	a.awaitSupervisor()
	return err
}

func newAgent(recording config.Recording) *agent {
	return &agent{
		recording: recording, sites: newSymbols(recording.Agent), continues: map[int32]uint32{}, stopListening: func() {},
		arrivals: make(chan arrival), requests: make(chan request, 1024), gathered: make(chan *runner), wrote: make(chan func()),
		done: make(chan struct{}), hostDone: make(chan struct{}),
	}
}

func (a *agent) close() error {
	a.standby.dismiss()
	a.stopListening()
	go a.sockets.Close()         // it waits for a sample under way, which may be blocked
	go a.samples.sampler.Close() // likewise
	a.history.flush()
	return a.store.Close()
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
		a.start(a.createStore())
		a.admit(first)
		return nil
	case <-time.After(firstRankTimeout):
		return errors.New("no rank came")
	}
}

func (a *agent) createStore() store {
	host, _ := os.Hostname() // a part without a name is better than none
	return parts.Create(a.recording.Parts, parts.Options{
		Job: a.job, Host: host, MaxSize: a.recording.MaxSize, MaxTotalSize: a.recording.MaxTotalSize,
		KeepFree: a.recording.KeepFree, MakeFolders: a.recording.PartsApart(),
	})
}

func (a *agent) start(s store) {
	a.store, a.history = s, &historyQueue{store: s}
	a.sockets = sockets.Start(sockets.Options{BPF: a.recording.BPF, Now: a.clock.Now})
	a.machine, a.user = process.Machine(), process.User()
	a.progress.moved = a.clock.Now()
	a.addHostSources()
	if a.adopting {
		a.problem("the agent was killed, so later calls were only counted")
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
