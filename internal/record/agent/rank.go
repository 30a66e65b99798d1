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
	"mpitrace/internal/record/stacks/symbolize"
	"mpitrace/shim/fingerprint"
	"mpitrace/shim/shm"
	"mpitrace/trace"
)

// rank is one process of the job. A goroutine of its own drains it on demand, so the reader is
// behind a lock. All else belongs to the agent's main loop.
type rank struct {
	hello      fingerprint.Process
	connection net.Conn // nil if it has no shim
	watcher    *process.Watcher
	supervises bool
	script     string

	versionText string // of MPI_Get_library_version
	transport   *transportGroup

	lock   sync.Mutex
	reader *ring.Reader // nil once the rank is gone, or if it has no shim

	bookmarks *os.File // of the reader, or nil

	activity   ring.Activity
	process    trace.Process
	sampleDue  bool // of process
	stacks     rankStacks
	files      []trace.FileUse
	end        *trace.End
	death      rankDeath
	deathDue   bool       // it has asked for a flush, and may be dying
	finalizing trace.Time // when it last began to
	gone       bool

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
	if !a.adopting && arrived.bookmarks == nil && hasHungUp(arrived.connection) {
		// It runs untraced, so its memory would show a rank that never finalizes.
		a.problem(fmt.Sprintf("rank %d did not wait for its agent, and is not recorded", hello.Rank))
		arrived.memory.Close()
		_ = arrived.connection.Close()
		return
	}
	r := &rank{hello: hello, connection: arrived.connection, watcher: process.Watch(hello.PID), size: hello.Size}
	r.reader = ring.NewReader(arrived.memory, a.clock, trace.NewRecorder(a.store.Part(), int32(hello.Rank), a.history))
	r.stacks.ownThreads, r.versionText = programThreads(hello.PID), arrived.memory.VersionText
	a.addRank(r)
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
	a.superviseIfFirst(r)
	a.runSource(a.samples.runner, onRequest)
	go a.readRequests(r)
}

func hasHungUp(connection net.Conn) bool {
	_, err := connection.Write(nil)
	return err != nil
}

func (a *agent) addRank(r *rank) {
	symbolize.AddRank(r.hello.PID)
	r.sampleDue, r.script, r.transport = true, process.Script(r.hello.PID), a.transports.groupOf(r)
	a.sockets.AddRank(int32(r.hello.Rank), r.hello.PID)
	a.ranks, a.written.outdated = append(a.ranks, r), true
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

// readRequests drains a rank when it asks, and passes on its other requests, until its connection ends.
func (a *agent) readRequests(r *rank) {
	received := make([]byte, 64)
	for {
		n, err := r.connection.Read(received)
		if err != nil {
			at := a.clock.Now()
			r.watcher.Glimpse() // the loop may come after the launcher has collected the status
			a.requests <- request{r, disconnected, at}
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

func (r *rank) noteExit() {
	if r.end == nil {
		r.withReader(func(reader *ring.Reader) { r.end = reader.AnnouncedEnd() })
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
	if r.noteExit(); r.end == nil {
		r.end, end.Abrupt = end, end.Kind == trace.Exited
	}
	if !announced {
		r.end.At = at
	}
	a.observe(r)
	a.refresh(r)
	r.withReader(func(reader *ring.Reader) {
		reader.Close()
		r.reader = nil
	})
	r.gone = true
	r.process.Stopped = false
	if r.connection != nil {
		_, _ = r.connection.Close(), r.bookmarks.Close()
		a.standby.outdate() // it must not keep the rank's memory
	}
	a.written.outdated = a.written.outdated || !announced
	a.ending.noted = a.ending.noted || a.written.outdated || !a.sites.idle()
	return true
}

// observe drains a rank and takes its new call sites.
func (a *agent) observe(r *rank) {
	r.withReader(func(reader *ring.Reader) {
		before := r.activity.Changes
		r.activity = reader.Activity()
		a.written.outdated = a.written.outdated || r.activity.Changes != before
		a.progress.moved = max(a.progress.moved, r.activity.Progress)
		_, r.size = reader.Identity()
		a.sites.add(reader.TakeSites())
	})
}

// refresh reads all of a rank's state, for a snapshot.
func (a *agent) refresh(r *rank) {
	r.withReader(func(reader *ring.Reader) {
		r.state, r.comms = reader.State(), reader.Comms()
		r.state.Script, r.state.FailedCollectives = r.script, reader.FailedCollectives()
		_, r.size = reader.Identity()
		a.sites.add(reader.TakeSites())
		if err := reader.Err(); err != nil {
			a.problem(fmt.Sprintf("rank %d is no longer followed: %v", r.state.Rank, err))
		}
	})
}
