package ring

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/shim/calls"
	"mpitrace/shim/shm"
	"mpitrace/trace"
)

// Activity is the little that the agent needs of a rank at every pulse.
type Activity struct {
	// Changes differs whenever the rank's State would.
	Changes  uint64
	Progress trace.Time
	// WaitingSince is when the longest of its open calls or runs of polls began, or zero.
	WaitingSince trace.Time
	// Threads has the threads that have called MPI, and InMPI those that wait in it now.
	Threads, InMPI []int
	Handles        int  // that it holds, with requests
	Ready          bool // MPI_Init has returned
}

// pollingPause is how long a thread may go without a poll and still count as waiting.
const pollingPause = trace.Time(5 * time.Second)

// slowPoll is the time between polls from which a thread may be working, and so is worth inspecting.
const slowPoll = trace.Time(200 * time.Microsecond)

// Activity drains the rings, and says what the rank is doing.
func (r *Reader) Activity() Activity {
	r.Drain()
	if overflows := atomic.LoadUint32(&r.header.Overflows); overflows > 0 && r.err == nil && r.adopted == nil {
		if atomic.LoadUint32(&r.header.Overflowing) > 0 && r.caughtUp() {
			r.countSkipped(overflows)
		}
		r.countUnlisted()
	}
	now := r.clock.Now()
	a := Activity{Changes: r.events + uint64(len(r.breachesOfRank())), Progress: r.progress, Ready: r.ready != 0}
	a.Handles = r.heldHandles()
	a.Changes += uint64(a.Handles)
	if r.err != nil || r.adopted != nil {
		a.Progress = r.lastEntry(now)
	}
	for _, t := range r.threads {
		if atomic.LoadUint32(&t.shared.Exited) != 0 {
			a.Changes++
			continue
		}
		open, entered := atomic.LoadUint64(&t.shared.Open), atomic.LoadUint64(&t.shared.Entered)
		polls := t.samplePolls(now)
		a.Changes += open + entered + polls
		a.Threads = append(a.Threads, t.tid())
		if open != 0 || (polls > 0 && now-t.pollsSeen < pollingPause) {
			since := r.clock.at(entered)
			if open != 0 || polls >= uint64((now-since)/slowPoll) {
				a.InMPI = append(a.InMPI, t.tid())
			}
			a.WaitingSince = min(cmp.Or(a.WaitingSince, since), since)
		}
	}
	return a
}

func (t *thread) polledSlots() []uint16 {
	return t.shared.Polled[:min(atomic.LoadUint32(&t.shared.Polling), shm.Slots)]
}

// samplePolls returns the length of the present run of polls, and notes whether it has grown.
func (t *thread) samplePolls(now trace.Time) (count uint64) {
	for _, slot := range t.polledSlots() {
		count += atomic.LoadUint64(&t.shared.Slots[slot%shm.Slots].Polls)
	}
	if count != t.pollCount {
		t.pollCount, t.pollsSeen = count, now
	}
	return count
}

var threadingLevels = []string{"", "single", "funneled", "serialized", "multiple"}

// State returns the rank as it is now, without its Setup, End and Process.
func (r *Reader) State() *trace.Rank {
	reported, shown := r.breachesOfRank(), r.shownReaches() // before the drain, which reads the notes of their sites
	r.Drain()
	activity := r.Activity()
	rank := &trace.Rank{
		PID: r.Hello.PID, Program: r.Hello.Program, Start: r.clock.at(r.header.Started), Ready: r.ready, Progress: activity.Progress,
		Threading: threadingLevels[min(atomic.LoadUint32(&r.header.Threading), 4)],
		Finalized: atomic.LoadUint32(&r.header.Finalized) != 0,
	}
	rank.Rank, _ = r.Identity()
	rank.Checked, rank.Breaches = r.header.Checking != 0, r.breaches(reported)
	rank.Windows = r.windowUses(shown)
	pending := r.pendingRequests()
	rank.Requests = r.describeRequests(pending)
	for _, t := range r.threads {
		rank.Threads = append(rank.Threads, t.state(pending))
	}
	rank.Handles = r.handles()
	rank.Moving = !r.caughtUp() && r.err == nil
	r.retireComms()
	rank.Ledger = r.ledger()
	r.markUncounted(&rank.Ledger)
	return rank
}

func (r *Reader) ledger() trace.Ledger {
	if r.adopted != nil {
		return r.adoptedLedger()
	}
	ledger := r.recorder.Ledger()
	for i := range ledger.Comms {
		if c := r.comms.byID[ledger.Comms[i].ID]; c != nil {
			ledger.Comms[i].Sources, ledger.Comms[i].Destinations = c.sources, c.destinations
		}
	}
	for _, f := range slices.Sorted(maps.Keys(r.skips.unlisted)) {
		sum := r.skips.unlisted[f]
		addLost(&ledger, f, sum.Calls, sum.Bytes, r.clock.duration(sum.Ticks))
	}
	return ledger
}

type pendingRequest struct {
	number               uint32
	handle, since, place uint64
	flags                uint16
	origin               *signature
}

func (r *Reader) usedRequests() []shm.Request {
	return r.requests[:min(atomic.LoadUint32(&r.header.Requests), shm.MaxRequests)]
}

// pendingRequests returns the active requests, oldest first.
func (r *Reader) pendingRequests() (pending []pendingRequest) {
	origins := map[shm.Signature]*signature{} // a leak has very many requests, all alike
	for number, request := range r.usedRequests() {
		if request.Flags&shm.RequestActive == 0 {
			continue
		}
		origin := origins[request.Signature]
		if origin == nil {
			raw := request.Signature
			origin = r.convert(&raw)
			origins[raw] = origin
		}
		pending = append(pending, pendingRequest{uint32(number), request.Handle, request.Since, request.Place, request.Flags, origin})
	}
	slices.SortFunc(pending, func(a, b pendingRequest) int {
		return cmp.Or(cmp.Compare(a.since, b.since), cmp.Compare(a.number, b.number))
	})
	return pending
}

func (r *Reader) describeRequests(pending []pendingRequest) (described []trace.Request) {
	described = slices.Grow(described, len(pending))
	for _, request := range pending {
		for _, op := range request.origin.begin(request.number) {
			described = append(described, trace.Request{
				Op: op, Since: r.clock.at(request.since), Place: request.place, Cancelling: request.flags&shm.RequestCancelling != 0,
			})
		}
	}
	return described
}

// signatureAt prefers the ring's definition of a slot, which has its lists.
func (t *thread) signatureAt(slot uint64) *trace.Signature {
	shared := t.shared.Slots[slot%shm.Slots]
	if s := t.slots[slot%shm.Slots]; s != nil && shared.Announced != 0 && t.reader.err == nil && t.reader.caughtUp() {
		return &s.Signature
	}
	return &t.reader.convert(&shared.Signature).Signature
}

func (t *thread) state(pending []pendingRequest) trace.Thread {
	state := trace.Thread{
		ID: t.id, TID: t.tid(), Exited: atomic.LoadUint32(&t.shared.Exited) != 0, Last: t.last, Since: t.lastExit,
	}
	for _, slot := range t.polledSlots() {
		count := atomic.LoadUint64(&t.shared.Slots[slot%shm.Slots].Polls)
		state.Polling = append(state.Polling, trace.Polling{Call: t.signatureAt(uint64(slot)), Count: count, Seen: t.pollsSeen})
	}
	if open := atomic.LoadUint64(&t.shared.Open); open != 0 {
		// To be caught inside one poll of a run is no different from being between two.
		if call := t.signatureAt(open - 1); state.Polling == nil || !call.Func.Info().Has(calls.Polls) {
			state.Open = call
		}
	}
	if state.Open != nil || state.Polling != nil || state.Last == nil {
		state.Since = t.reader.clock.at(atomic.LoadUint64(&t.shared.Entered))
		state.Awaits = t.awaits(pending)
		if atomic.LoadUint64(&t.reader.header.Unfollowed) > 0 && !awaitsAll(&state) {
			state.Awaits = nil // any that was not followed may end the wait
		}
	}
	return state
}

// awaitsAll reports whether a thread can go on only once all its requests have ended.
func awaitsAll(state *trace.Thread) bool {
	return state.Open != nil && state.Open.Func.Info().Class != calls.WaitAny
}

// awaits turns the handles that the thread shows into requests. If there were too many to show,
// all are taken, since a wait for any of them must not look narrower than it is.
func (t *thread) awaits(pending []pendingRequest) (numbers []uint32) {
	shown := min(int(atomic.LoadUint32(&t.shared.Awaiting)), len(t.shared.Awaited))
	wanted := map[uint64]int{}
	for _, handle := range t.shared.Awaited[:shown] {
		wanted[handle]++
	}
	for _, request := range pending {
		if wanted[request.handle] > 0 || shown == len(t.shared.Awaited) {
			wanted[request.handle]--
			numbers = append(numbers, request.number)
		}
	}
	return numbers
}

// AnnouncedEnd returns the end that the rank has announced at a fatal signal, exit or MPI_Abort, or nil.
func (r *Reader) AnnouncedEnd() *trace.End {
	end := &trace.End{Kind: trace.Exited, At: r.clock.Now(), Status: int(atomic.LoadInt32(&r.header.Status))}
	if end.FatalError = r.fatalError(); end.FatalError != nil {
		end.Kind, end.Status = trace.LibraryAborted, 0
	} else if atomic.LoadUint32(&r.header.Aborted) != 0 {
		end.Kind = trace.Aborted
	} else if death, _, _ := r.Dying(); death.Signal != 0 {
		end.Kind, end.Status, end.Signal = trace.Signaled, 0, unix.SignalName(unix.Signal(death.Signal))
	} else if atomic.LoadUint32(&r.header.Exiting) == 0 {
		return nil
	}
	return end
}

// TasksAtStart returns the threads that the rank had when MPI had just started.
func (r *Reader) TasksAtStart() (tids []int) {
	if atomic.LoadUint32(&r.header.Threading) == 0 {
		return nil
	}
	for _, tid := range r.header.Tasks[:min(int(r.header.Task_count), len(r.header.Tasks))] {
		tids = append(tids, int(tid))
	}
	return tids
}

// CXXExceptions returns, by thread, where in the rank the C++ runtime keeps its exceptions.
func (r *Reader) CXXExceptions() map[int]uint64 {
	addresses := map[int]uint64{}
	for _, t := range r.threads {
		if address := t.shared.Exceptions; address != 0 {
			addresses[t.tid()] = address
		}
	}
	return addresses
}
