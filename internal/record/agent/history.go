package agent

import (
	"bytes"
	"sync"
	"sync/atomic"
	"time"

	"mpitrace/trace"
)

// store is what the agent needs of a parts.Store. All methods but Part may block for ever.
type store interface {
	trace.Sink
	Part() trace.PartID
	WriteNetwork(*trace.NetworkLog)
	WriteSamples(*trace.SampleLog)
	MarkStall()
	WriteState(*trace.Host) error
	WritePulse(*trace.Pulse) error
	Frozen() bool
	Close() error
}

const (
	// maxBacklog bounds the bytes that wait for a slow disk.
	maxBacklog = 8 << 20
	// These are what a log counts for in the backlog.
	networkLogSize, sampleLogSize = 16 << 10, 256 << 10
	// writeTimeout is how long a chunk may stay unwritten before the disk counts as behind.
	writeTimeout = 10 * time.Millisecond
)

// historyQueue stands between the rings and the disk, and writes in order on a goroutine of its own.
//
// While the disk keeps up, Append returns with its chunk written, so a bookmark never runs ahead of
// the history. Once it is behind, nothing waits. A killed agent then leaves a gap in the history,
// as does a full backlog, and the ledger stays exact.
type historyQueue struct {
	store     store
	lostCalls atomic.Uint64
	lostLogs  atomic.Uint64

	lock         sync.Mutex
	backlog      []*write // the first is under way
	size         int
	storeStretch int
	breaks       int // ends of stretches that the store does not know of
}

type write struct {
	do     func()
	size   int
	queued time.Time
	done   chan struct{}
}

// Stretch implements trace.Sink.
func (q *historyQueue) Stretch() int {
	q.lock.Lock()
	defer q.lock.Unlock()
	if len(q.backlog) > 0 && time.Since(q.backlog[0].queued) >= writeTimeout {
		q.breaks++ // nobody knows where the next chunk will land, so it needs a checkpoint
	}
	return q.storeStretch + q.breaks
}

// Append implements trace.Sink.
func (q *historyQueue) Append(chunk []byte, calls uint64) {
	chunk = bytes.Clone(chunk)
	done, oldest := q.add(len(chunk), func() { q.store.Append(chunk, calls) })
	if done == nil {
		q.lostCalls.Add(calls)
		return
	}
	select {
	case <-done:
	case <-time.After(writeTimeout - time.Since(oldest)):
	}
}

func (q *historyQueue) addNetwork(log *trace.NetworkLog) {
	if log == nil {
		return
	}
	if done, _ := q.add(networkLogSize, func() { q.store.WriteNetwork(log) }); done == nil {
		q.lostLogs.Add(1)
	}
}

// addSamples may lose the times of samples, and never their sums.
func (q *historyQueue) addSamples(log *trace.SampleLog) {
	if log != nil {
		q.add(sampleLogSize, func() { q.store.WriteSamples(log) })
	}
}

func (q *historyQueue) markStall() { q.add(0, q.store.MarkStall) }

// flush waits until all that was added so far is written.
func (q *historyQueue) flush() {
	done, _ := q.add(0, func() {})
	<-done
}

// add returns a channel that is closed once the write is done, or nil if there is no room for it.
// oldest is when the first write of the backlog was added.
func (q *historyQueue) add(size int, do func()) (done <-chan struct{}, oldest time.Time) {
	q.lock.Lock()
	defer q.lock.Unlock()
	if size > 0 && q.size >= maxBacklog {
		q.breaks++
		return nil, q.backlog[0].queued
	}
	w := &write{do: do, size: size, queued: time.Now(), done: make(chan struct{})}
	if q.backlog, q.size = append(q.backlog, w), q.size+size; len(q.backlog) == 1 {
		go q.writeFrom(w)
	}
	return w.done, q.backlog[0].queued
}

func (q *historyQueue) writeFrom(w *write) {
	for w != nil {
		w.do()
		w = q.finish(w, q.store.Stretch())
	}
}

func (q *historyQueue) finish(w *write, stretch int) (next *write) {
	q.lock.Lock()
	defer q.lock.Unlock()
	close(w.done)
	q.backlog[0] = nil
	if q.backlog, q.size, q.storeStretch = q.backlog[1:], q.size-w.size, stretch; len(q.backlog) == 0 {
		return nil
	}
	return q.backlog[0]
}
