package agent

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"mpitrace/internal/record/process"
	"mpitrace/internal/record/ring"
	"mpitrace/shim/fingerprint"
	"mpitrace/shim/shm"
	"mpitrace/trace"
)

// rank is one process of the job. A goroutine of its own drains it on demand, so the reader is
// behind a lock. All else belongs to the agent's main loop.
type rank struct {
	hello      fingerprint.Process
	connection net.Conn
	watcher    *process.Watcher
	supervises bool

	lock   sync.Mutex
	reader *ring.Reader // nil once the rank is gone

	bookmarks *os.File // of the reader, or nil

	activity ring.Activity
	process  trace.Process
	stacks   stacks
	end      *trace.End
	gone     bool

	// As of the last snapshot.
	state *trace.Rank
	comms []*trace.Comm
	size  int
}

// request is a byte from a rank, or the end of its connection.
type request struct {
	rank *rank
	kind byte
	at   trace.Time
}

const disconnected = 0

func (a *agent) admit(arrived arrival) {
	hello := arrived.memory.Hello
	r := &rank{hello: hello, connection: arrived.connection, watcher: process.Watch(hello.PID), size: hello.Size}
	r.reader = ring.NewReader(arrived.memory, a.clock, a.store.Recorder(int32(hello.Rank)))
	r.stacks.ownThreads = programThreads(hello.PID)
	a.network.AddRank(int32(hello.Rank), hello.PID)
	switch {
	case a.adopting:
		r.reader.Adopt(a.savedLedger(hello.PID))
	case arrived.bookmarks != nil:
		r.bookmarks, r.stacks.ownThreads = arrived.bookmarks, arrived.ownThreads
		a.resume(r)
	default:
		r.bookmarks = newBookmarks()
		r.reader.KeepBookmarks(r.bookmarks)
		a.standby.outdate()
		_, _ = fmt.Fprintf(r.connection, shm.Welcome, anchor()) // if it is gone, that is seen below
	}
	r.sampleProcess(a.clock.Now())
	a.ranks = append(a.ranks, r)
	a.written.outdated = true
	a.superviseIfFirst(r)
	go a.attend(r)
}

// savedLedger finds what a killed agent last knew of a process.
func (a *agent) savedLedger(pid int) trace.Ledger {
	saved, err := trace.OpenSaved(a.recording.Parts)
	if err != nil {
		return trace.Ledger{}
	}
	defer saved.Close()
	name, _ := os.Hostname()
	for _, job := range saved.Jobs {
		for _, host := range job.Hosts {
			for _, r := range host.Ranks {
				if job.ID == a.job && host.Name == name && r.PID == pid {
					return r.Ledger
				}
			}
		}
	}
	return trace.Ledger{}
}

// attend reads a rank's requests until its connection ends.
func (a *agent) attend(r *rank) {
	received := make([]byte, 64)
	for {
		n, err := r.connection.Read(received)
		if err != nil {
			a.requests <- request{r, disconnected, a.clock.Now()}
			return
		}
		r.withReader((*ring.Reader).Drain)
		for _, kind := range bytes.ReplaceAll(received[:n], []byte{shm.Drain}, nil) {
			a.requests <- request{r, kind, a.clock.Now()}
		}
	}
}

func (r *rank) withReader(use func(*ring.Reader)) {
	r.lock.Lock()
	defer r.lock.Unlock()
	if r.reader != nil {
		use(r.reader)
	}
}

// answerFlush lets the rank go on. Rank 0 of "mpitrace exec" is held until the trace is sealed,
// because a batch system ends the agent with the last rank.
func (r *rank) answerFlush(supervised <-chan struct{}) {
	hold := r.supervises && r.end != nil && r.end.Kind == trace.Exited && r.state.Finalized
	go func() {
		if hold {
			select {
			case <-supervised:
			case <-time.After(5 * time.Second):
			}
		}
		_, _ = r.connection.Write([]byte{shm.Flush}) // it may have given up
	}()
}

func (r *rank) sampleProcess(now trace.Time) {
	if r.gone || r.stacks.underWay { // our own ptrace stop must not pass for a suspension
		return
	}
	if process, err := process.Process(r.hello.PID, r.activity.Threads); err == nil {
		process.At, process.FileIO = now, r.process.FileIO
		r.process = process
	}
}

func (r *rank) noteLeaving() {
	if r.end == nil {
		r.withReader(func(reader *ring.Reader) { r.end = reader.Leaving() })
	}
}

// checkEnd finds out whether a rank whose connection has ended is gone. A dying process closes its
// descriptors a moment before its status can be read; a live one may have closed them too.
func (a *agent) checkEnd(r *rank, at trace.Time) {
	for pause := 50 * time.Microsecond; !a.reap(r, at) && pause < 30*time.Millisecond; pause *= 2 {
		time.Sleep(pause)
	}
}

// reap takes a rank's last state and releases its memory, if it is gone.
func (a *agent) reap(r *rank, at trace.Time) (gone bool) {
	if r.gone {
		return true
	}
	end, ended := r.watcher.Ended()
	if !ended {
		return false
	}
	announced := r.end != nil
	if r.noteLeaving(); r.end == nil {
		r.end = end
	}
	if !announced {
		r.end.At = at
	}
	before := r.activity.Changes
	if a.observe(r); !announced || r.activity.Changes != before {
		a.written.outdated = true
	}
	a.refresh(r)
	r.withReader(func(reader *ring.Reader) {
		reader.Close()
		r.reader = nil
	})
	r.gone = true
	r.process.Stopped = false
	_, _ = r.connection.Close(), r.bookmarks.Close()
	a.standby.outdate() // it must not keep the rank's memory
	return true
}

// observe drains a rank and takes its new call sites.
func (a *agent) observe(r *rank) {
	r.withReader(func(reader *ring.Reader) {
		r.activity = reader.Activity()
		_, r.size = reader.Identity()
		a.sites.add(reader.TakeSites())
	})
}

// refresh reads all of a rank's state, for a snapshot.
func (a *agent) refresh(r *rank) {
	r.withReader(func(reader *ring.Reader) {
		r.state, r.comms = reader.State(), reader.Comms()
		r.state.FailedCollectives = reader.FailedCollectives()
		_, r.size = reader.Identity()
		a.sites.add(reader.TakeSites())
		if err := reader.Err(); err != nil {
			a.problem(fmt.Sprintf("rank %d is no longer followed: %v", r.state.Rank, err))
		}
	})
}
