package rdma

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"mpitrace/internal/record/netdev"
	"mpitrace/trace"
)

const (
	// maxQueuePairs bounds those in a snapshot, and the closed ones that are remembered.
	maxQueuePairs = 512
	// maxListed bounds the queue pairs of all processes on the adapters that are listed in one sample.
	maxListed = 4096
	// queryInterval holds the commands to the firmware to 100 a second. Registering memory waits behind them.
	queryInterval = trace.Time(10 * time.Millisecond)
	// fewQueuePairs are listed at each end of a rank, whenever they were last.
	fewQueuePairs = 256
	// maxRewind is how far a retry sets a sequence number back: a message of 1 GiB in packets of 1 KiB.
	maxRewind = 1 << 20
)

// queuePairs follows those of the ranks.
type queuePairs struct {
	kernel  kernel
	ranks   *ranks
	journal *netdev.Journal

	open      map[string]map[uint32]*trace.QueuePair // by adapter and number
	closed    []trace.QueuePair
	forgotten int

	due           trace.Time
	queried       uint64 // by the last sample
	answered      bool
	sawConnection bool
	failures      map[string]string // of the last attempt, by adapter
}

func newQueuePairs(k kernel, ranks *ranks, journal *netdev.Journal) *queuePairs {
	return &queuePairs{
		kernel: k, ranks: ranks, journal: journal,
		open: map[string]map[uint32]*trace.QueuePair{}, failures: map[string]string{},
	}
}

// sample reports whether payload has moved.
func (s *queuePairs) sample(inUse []string, now trace.Time, ending bool) (moved bool) {
	if len(inUse) == 0 || now < s.due && (!ending || s.queried > fewQueuePairs) {
		return false
	}
	adapters, err := s.kernel.adapters()
	slices.Sort(inUse)
	s.queried = 0
	for _, name := range inUse {
		switch a, found := adapters[name]; {
		case !found && err != nil:
			s.failures[name] = notAnswered(err)
		case !found:
			s.failures[name] = "RDMA netlink does not list " + name
		case s.queried+a.queuePairs > maxListed:
			s.failures[name] = fmt.Sprintf("listing the %d queue pairs of %s would slow the adapter", a.queuePairs, name)
		default:
			s.queried += a.queuePairs
			moved = s.list(name, a.index, now) || moved
		}
	}
	s.due = now + max(netdev.Interval, trace.Time(s.queried)*queryInterval)
	return moved
}

func (s *queuePairs) list(adapter string, index uint32, now trace.Time) (moved bool) {
	messages, err := s.kernel.dump(index)
	list, unsound := parseQueuePairs(adapter, messages)
	delete(s.failures, adapter)
	if err = cmp.Or(err, unsound); err != nil {
		s.failures[adapter] = notAnswered(err)
	}
	s.answered = s.answered || err == nil || len(list) > 0
	if s.open[adapter] == nil {
		s.open[adapter] = map[uint32]*trace.QueuePair{}
	}
	open, owners := s.open[adapter], map[int]*rank{0: nil}
	for i := range list {
		seen := &list[i]
		owner, known := owners[seen.thread]
		if !known {
			owner = s.ranks.ofThread(seen.thread)
			owners[seen.thread] = owner
		}
		if owner != nil {
			seen.Rank = owner.Rank
			moved = s.observe(open, &seen.QueuePair, now) || moved
		}
	}
	for _, q := range open {
		if q.Last != now && err == nil {
			s.close(open, q)
		}
	}
	return moved
}

func (s *queuePairs) observe(open map[uint32]*trace.QueuePair, seen *trace.QueuePair, now trace.Time) (moved bool) {
	q := open[seen.Number]
	if q != nil && isReused(q, seen) {
		s.close(open, q)
		q = nil
	}
	if q == nil {
		q = new(*seen)
		q.First, open[q.Number], s.journal.Changed = now, q, true
	} else {
		moved = advance(q, seen, now)
	}
	if q.State != seen.State {
		q.State, q.Changed, s.journal.Changed = seen.State, now, true
	}
	if q.Failed == 0 && (q.State == "ERR" || q.State == "SQE") {
		q.Failed = now
	}
	q.Port, q.Remote, q.Last = seen.Port, cmp.Or(seen.Remote, q.Remote), now
	s.sawConnection = s.sawConnection || q.Connected() && q.Remote != 0
	return moved
}

// isReused reports whether the number of a queue pair has gone to another connection.
func isReused(q, seen *trace.QueuePair) bool {
	return q.Rank != seen.Rank || q.Type != seen.Type || q.Remote != 0 && seen.Remote != 0 && q.Remote != seen.Remote ||
		!isStarting(q.State) && isStarting(seen.State) || q.State == "ERR" && seen.State != "ERR"
}

// isStarting tells the states in which the library has yet to set a sequence number.
func isStarting(state string) bool { return state == "RESET" || state == "INIT" || state == "RTR" }

// advance takes in new sequence numbers, and reports whether payload has moved.
func advance(q, seen *trace.QueuePair, now trace.Time) (moved bool) {
	if isStarting(q.State) {
		q.SendPSN = seen.SendPSN
		if q.State != "RTR" {
			q.ReceivePSN = seen.ReceivePSN
		}
	}
	if seen.State == "ERR" { // flushing its work may move them
		return false
	}
	sent, received := ahead(&q.SendPSN, seen.SendPSN), ahead(&q.ReceivePSN, seen.ReceivePSN)
	if q.Sent += sent; sent > 0 {
		q.Spoke = now
	}
	if q.Received += received; received > 0 {
		q.Heard = now
	}
	keepalives := 2 + uint64(time.Duration(now-q.Last)/time.Second)
	if moved = q.Connected() && max(sent, received) > keepalives; moved {
		q.Moved = now
	}
	return moved
}

// ahead moves the furthest sequence number on to a new one, and returns how far.
func ahead(furthest *uint32, psn uint32) uint64 {
	step := (psn - *furthest) % trace.PSNs
	if step >= trace.PSNs-maxRewind {
		return 0
	}
	*furthest = psn
	return uint64(step)
}

func (s *queuePairs) close(open map[uint32]*trace.QueuePair, q *trace.QueuePair) {
	delete(open, q.Number)
	q.Closed, s.journal.Changed = true, true
	if s.closed = append(s.closed, *q); len(s.closed) >= 2*maxQueuePairs {
		s.forgotten += len(s.closed) - maxQueuePairs
		s.closed = mostTelling(s.closed)
	}
}

// mostTelling keeps those that failed, the earliest first, then the open ones, then the busiest.
func mostTelling(list []trace.QueuePair) []trace.QueuePair {
	group := func(q *trace.QueuePair) int {
		switch {
		case q.Failed != 0:
			return 0
		case !q.Closed:
			return 1
		}
		return 2
	}
	slices.SortFunc(list, func(a, b trace.QueuePair) int {
		return cmp.Or(cmp.Compare(group(&a), group(&b)), cmp.Compare(a.Failed, b.Failed), cmp.Compare(b.Sent+b.Received, a.Sent+a.Received),
			cmp.Compare(a.Port, b.Port), cmp.Compare(a.Number, b.Number))
	})
	return list[:min(len(list), maxQueuePairs)]
}

func (s *queuePairs) describe(state *trace.Network) {
	list := slices.Clone(s.closed)
	for _, open := range s.open {
		for _, q := range open {
			list = append(list, *q)
		}
	}
	state.Sources.QueuePairs, state.QueuePairs = s.answered, mostTelling(list)
	state.OmittedQueuePairs = s.forgotten + len(list) - len(state.QueuePairs)
}
