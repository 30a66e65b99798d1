// Package sampling finds out where the threads of a host's ranks spend their time. It sends them no
// signal, and never stops them.
package sampling

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/internal/record/process"
	"mpitrace/internal/record/stacks/perf"
	"mpitrace/trace"
)

// Clock is that of the host's trace.
type Clock interface {
	Now() trace.Time
	FromMonotonic(at int64) trace.Time
}

// Target is a rank.
type Target struct {
	PID       int
	Neighbors int // the job's ranks on this host, with this one
}

// Sample has no Rank and no Stack yet. Its In and Site are what the stack shows.
type Sample struct {
	trace.Sample
	Walked process.Sampled
}

// Batch has the samples since the last one.
type Batch struct {
	ByPID   map[int][]Sample
	Files   map[int][]trace.FileUse // by PID, since the rank began
	Profile trace.Profile           // without Stacks
}

// Sampler goes round the ranks on a goroutine of its own. Its methods may block for ever, as when a
// rank's memory is a file on a server that hangs.
type Sampler struct {
	clock Clock

	lock    sync.Mutex
	pace    pace
	ranks   map[int]*rank
	room    int // bytes that rings may still lock
	events  int
	profile trace.Profile
	wake    int // an eventfd, while the goroutine runs
	running bool
	scarce  bool // locked memory is
	gaveWay bool // to the job's io_uring
	failed  bool
}

// New returns a sampler with no ranks. The rate is as config.Recording has it.
func New(rate int, clock Clock) *Sampler {
	return &Sampler{clock: clock, pace: newPace(rate), ranks: map[int]*rank{}, room: perf.Budget(), scarce: perf.Scarce()}
}

// Follow samples the targets and no others from now on, and returns the samples up to now.
func (s *Sampler) Follow(targets []Target) Batch {
	s.lock.Lock()
	defer s.lock.Unlock()
	wanted, changed := map[int]bool{}, false
	for _, target := range targets {
		switch wanted[target.PID] = true; {
		case s.ranks[target.PID] != nil:
		case len(s.ranks) >= descriptorsToSpare(target.Neighbors):
			s.profile.Why = errDescriptors.Error()
		default:
			s.ranks[target.PID], changed = newRank(s, target), true
		}
	}
	byPID, files := map[int][]Sample{}, map[int][]trace.FileUse{}
	s.pace.owed += s.attempt(func() {
		for _, r := range s.ranks {
			r.readEvents()
		}
	})
	for pid, r := range s.ranks {
		if !wanted[pid] {
			r.close()
			delete(s.ranks, pid)
			changed = true
		}
		if len(r.samples) > 0 {
			byPID[pid], files[pid], r.samples = r.samples, r.accounts.Files(), nil
		}
	}
	if changed {
		s.alert()
	}
	s.profile.Interval = s.pace.period
	return Batch{ByPID: byPID, Files: files, Profile: s.profile}
}

// Close ends all sampling.
func (s *Sampler) Close() { s.Follow(nil) }

// alert makes the goroutine look at the ranks at once, and starts it if need be.
func (s *Sampler) alert() {
	if s.running {
		_, _ = unix.Write(s.wake, binary.NativeEndian.AppendUint64(nil, 1)) // failing that, it wakes with its next round
		return
	}
	var err error
	if s.wake, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK); err != nil {
		s.profile.Why = "the agent has no descriptor to spare: " + err.Error()
		return
	}
	s.running = true
	go s.run()
}

// run does rounds until no rank is left.
func (s *Sampler) run() {
	var next time.Time
	var someEnded bool
	for {
		s.lock.Lock()
		if len(s.ranks) == 0 {
			_, s.running = unix.Close(s.wake), false
			s.lock.Unlock()
			return
		}
		if !time.Now().Before(next) {
			next = time.Now().Add(s.round())
		}
		polled := []unix.PollFd{{Fd: int32(s.wake), Events: unix.POLLIN}}
		s.pace.owed += s.attempt(func() {
			for _, r := range s.ranks {
				polled = r.readPrompt(polled, someEnded)
			}
		})
		s.lock.Unlock()

		timeout := unix.NsecToTimespec(int64(max(time.Until(next), 0)))
		_, _ = unix.Ppoll(polled, &timeout, nil) // whatever ends the wait, the rest is the same
		someEnded = slices.ContainsFunc(polled, func(p unix.PollFd) bool { return p.Revents&unix.POLLHUP != 0 })
		if polled[0].Revents != 0 {
			_, _ = unix.Read(int(polled[0].Fd), make([]byte, 8))
			next = time.Time{}
		}
	}
}

// round returns the time until the next.
func (s *Sampler) round() time.Duration {
	now, capacity := s.clock.Now(), perf.SizeWithin(perf.Budget()).Samples()
	took := s.attempt(func() {
		for _, r := range s.ranks {
			r.round(now)
		}
	})
	for _, r := range s.ranks {
		for _, t := range r.threads {
			if t.event != nil {
				capacity = min(capacity, t.size.Samples())
			}
		}
	}
	s.pace.charge(took, payingCores(len(s.ranks), s.events, runtime.NumCPU()))
	return s.pace.pause(capacity)
}

// attempt does some work on the ranks, and returns its CPU time. That reads memory which changes under
// it, so a panic ends the sampling and spares the agent, whose successor would meet the same.
func (s *Sampler) attempt(work func()) time.Duration {
	if s.failed {
		return 0
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer func() {
		if p := recover(); p != nil {
			s.failed, s.profile.Why = true, fmt.Sprint("a fault in mpitrace ended the sampling: ", p)
			s.closeEvents()
		}
	}()
	start := threadTime()
	s.giveWay()
	work()
	s.giveWay()
	return threadTime() - start
}

func threadTime() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used) // it can't fail for this clock
	return time.Duration(used.Nano())
}

var errDescriptors = errors.New("ulimit -n leaves the agent too few descriptors to sample every thread")

// descriptorsToSpare bounds the sampled ranks, and also the events, so that recording calls never lacks any.
func descriptorsToSpare(ranks int) int {
	const forAgent, forRank, share = 40, 5, 3
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // it can't fail for this resource
	return (int(min(limit.Cur, 1<<20)) - forAgent - forRank*ranks) / share
}
