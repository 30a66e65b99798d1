package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/internal/record/process"
	"mpitrace/internal/record/ring"
	"mpitrace/trace"
)

// takeOver is the mode of an agent that was a standby. Its argument is a handover, and from
// descriptor 3 on it has each rank's connection, memory and bookmarks.
const takeOver = "take-over"

// takeoverPause, for each agent that has died, lets a kill that is meant for the whole job finish.
const takeoverPause = 25 * time.Millisecond

// handover is what an agent leaves to its successor.
type handover struct {
	Job     string
	Parts   []trace.PartID // of all earlier agents
	Clock   *ring.Clock
	Samples []trace.ClockSample
	Ranks   []handedRank
	Ended   int // ranks that stay in the earlier parts
}

type handedRank struct {
	PID        int
	OwnThreads []int
}

func (a *agent) handOver() (h handover, descriptors []uintptr) {
	h = handover{
		Job: a.job, Parts: append(slices.Clip(a.inherited.Parts), a.store.Part()),
		Clock: a.clock, Samples: a.written.clock, Ended: a.inherited.Ended,
	}
	for _, r := range a.ranks {
		if r.gone {
			h.Ended++
			continue
		}
		connection, err := r.connection.(*net.UnixConn).SyscallConn()
		if err != nil || r.bookmarks == nil {
			continue
		}
		// Only the main loop closes these, so they stay valid.
		_ = connection.Control(func(fd uintptr) {
			h.Ranks = append(h.Ranks, handedRank{r.hello.PID, r.stacks.ownThreads})
			descriptors = append(descriptors, fd, uintptr(r.reader.Descriptor()), r.bookmarks.Fd())
		})
	}
	return h, descriptors
}

// anchor returns the pid of the idle parent of this agent and its successors, which ranks name to Yama.
func anchor() int {
	leader, _ := unix.Getsid(0) // which can't fail for the caller
	return leader
}

// wakeAnchor lets one that was stopped with the job end with its last agent.
func wakeAnchor() {
	if leader := anchor(); leader == os.Getppid() {
		_ = unix.Kill(leader, unix.SIGCONT)
	}
}

// newBookmarks returns nil if there can be none.
func newBookmarks() *os.File {
	fd, err := unix.MemfdCreate("mpitrace-bookmarks", unix.MFD_CLOEXEC)
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(fd), "bookmarks")
}

// succeed takes over the ranks of a killed agent.
func (a *agent) succeed(text string) error {
	if err := json.Unmarshal([]byte(text), &a.inherited); err != nil {
		return err
	}
	time.Sleep(takeoverPause * time.Duration(len(a.inherited.Parts)))
	var arrivals []arrival
	anyAlive := false
	for i, handed := range a.inherited.Ranks {
		socketFD, memoryFD, bookmarksFD := 3+3*i, 4+3*i, 5+3*i
		unix.CloseOnExec(memoryFD)
		unix.CloseOnExec(bookmarksFD)
		socket := os.NewFile(uintptr(socketFD), "socket")
		connection, connectionErr := net.FileConn(socket)
		memory, memoryErr := ring.Map(memoryFD, handed.PID)
		if err := errors.Join(connectionErr, memoryErr, socket.Close()); err != nil {
			return err
		}
		continueOnNews(connection.(*net.UnixConn))
		arrivals = append(arrivals, arrival{
			connection: connection, memory: memory, bookmarks: os.NewFile(uintptr(bookmarksFD), "bookmarks"), ownThreads: handed.OwnThreads,
		})
		watcher := process.Watch(handed.PID)
		_, ended := watcher.Ended()
		anyAlive = anyAlive || !ended
		watcher.Close()
	}
	if !anyAlive {
		return errors.New("the job has ended with its agent")
	}
	a.job, a.clock, a.written.clock = a.inherited.Job, a.inherited.Clock, a.inherited.Samples
	a.start(a.createStore())
	a.problem("the agent was killed, so the recording stopped until a new one took over")
	for _, arrived := range arrivals {
		a.admit(arrived)
	}
	a.renewStandby()
	return nil
}

// resume goes on from where a killed agent was with a rank, or else from its totals.
func (a *agent) resume(r *rank) {
	r.reader.KeepBookmarks(r.bookmarks)
	chunk, err := r.reader.Resume()
	number, _ := r.reader.Identity()
	if err != nil {
		r.reader.Adopt(a.savedLedger(r.hello.PID))
		a.problem(fmt.Sprintf("after the agent was killed, the calls of rank %d were only counted", number))
		return
	}
	a.continues[number] = chunk
}
