package sampling

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/internal/record/process"
	"mpitrace/internal/record/stacks/perf"
	"mpitrace/trace"
)

const (
	// A thread other than the main one gets a ring once it has run for so long between two looks.
	busyTime = 2 * time.Millisecond
	// Those looks become rarer while it does not, and a ring with no sample goes back.
	longestRecheck = trace.Time(2 * time.Second)
	idleTime       = trace.Time(30 * time.Second)
	// samplesPerPeriod is after how many a thread's period is drawn anew, so that it can't keep step with a loop.
	samplesPerPeriod = 32
	// pythonSlowdown pays for waking at each sample, which Python's frames need.
	pythonSlowdown = 2
)

// onCPU is a thread's perf event.
type onCPU struct {
	event  *perf.Event // nil while the thread is idle, or if it can have none
	size   perf.Size
	prompt bool

	period  time.Duration
	carried time.Duration // CPU time that a change of period has left to the next sample
	count   int           // of samples with this period
	sampled trace.Time

	found, recheck trace.Time
	ran            time.Duration
}

// tendEvents gives rings to the threads that run, and takes them from the others.
func (r *rank) tendEvents(now trace.Time) {
	var busy []*thread
	for _, t := range r.threads {
		switch {
		case t.event == nil:
			if !t.helper && now >= t.recheck && r.isBusy(t, now) {
				busy = append(busy, t)
			}
		case t.helper || t.tid != r.pid && now-t.sampled > idleTime:
			r.closeEvent(t)
		case t.prompt != r.python:
			r.closeEvent(t)
			busy = append(busy, t)
		case t.count >= samplesPerPeriod:
			t.carried, t.period, t.count = t.period/2, r.drawPeriod(), 0
			t.event.SetPeriod(t.period)
		}
	}
	s := r.sampler
	for i, t := range busy {
		// Main threads share over half of the budget. Each other leaves as much to its like in every rank.
		share := s.room / ((len(busy) - i) * r.neighbors)
		if t.tid == r.pid {
			share = perf.Budget() * 3 / 5 / r.neighbors
		}
		r.openEvent(t, perf.SizeWithin(min(share, s.room)), now)
	}
}

func (r *rank) isBusy(t *thread, now trace.Time) bool {
	if t.found == 0 {
		t.found = now
	}
	t.recheck = now + min((now-t.found)/2, longestRecheck)
	if t.tid == r.pid {
		return true
	}
	before := t.ran
	t.ran = process.RunTime(r.pid, t.tid)
	return t.ran-before >= busyTime
}

func (r *rank) drawPeriod() time.Duration {
	pace := &r.sampler.pace
	if r.python && !pace.fixed {
		return jittered(pythonSlowdown*pace.period, 0.1)
	}
	return jittered(pace.period, 0.1)
}

func (r *rank) openEvent(t *thread, size perf.Size, now trace.Time) {
	s, err := r.sampler, perf.ErrLockedMemory
	t.size, t.prompt, t.period, t.count, t.sampled = size, r.python, r.drawPeriod(), 0, now
	switch {
	case s.gaveWay:
		err = errIOURing
	case s.events >= descriptorsToSpare(r.neighbors):
		err = errDescriptors
	case size.Locked() <= s.room:
		t.event, err = perf.Open(t.tid, size, t.period, t.prompt)
	}
	switch {
	case err == nil:
		s.room, s.events = s.room-size.Locked(), s.events+1
		s.profile.Method = trace.ByPerf
	case !errors.Is(err, unix.ESRCH):
		s.profile.Why = err.Error()
	}
}

var errIOURing = errors.New("the job may need all of ulimit -l for io_uring; a limit of 1 GiB leaves room for perf events")

// giveWay ends all events once some rank uses io_uring. The kernel counts both against one limit, for all
// of a user's processes, and a rank that is refused can't wait for ours.
func (s *Sampler) giveWay() {
	if s.gaveWay || !s.scarce {
		return
	}
	for _, r := range s.ranks {
		s.gaveWay = s.gaveWay || r.walker.UsesIOURing()
	}
	if s.gaveWay {
		s.closeEvents()
	}
}

func (s *Sampler) closeEvents() {
	for _, r := range s.ranks {
		for _, t := range r.threads {
			r.closeEvent(t)
		}
	}
}

func (r *rank) closeEvent(t *thread) {
	if t.event != nil {
		t.event.Close()
		t.event = nil
		r.sampler.room += t.size.Locked()
		r.sampler.events--
	}
}

func (r *rank) readEvents() {
	for _, t := range r.threads {
		if t.event != nil {
			r.readEvent(t)
		}
	}
}

// readPrompt reads the events whose samples must not wait for a round, and appends them for poll.
// It asks which threads have ended only if the last poll said that one has.
func (r *rank) readPrompt(polled []unix.PollFd, someEnded bool) []unix.PollFd {
	for _, t := range r.threads {
		if t.event == nil || !t.prompt {
			continue
		}
		r.readEvent(t)
		if someEnded && t.event.Ended() { // which would end every poll at once
			r.closeEvent(t)
			t.recheck = r.sampler.clock.Now() + longestRecheck
		} else {
			polled = append(polled, unix.PollFd{Fd: int32(t.event.Descriptor()), Events: unix.POLLIN})
		}
	}
	return polled
}

func (r *rank) readEvent(t *thread) {
	s, reread := r.sampler, false
	lost := t.event.Read(func(sample *perf.Sample) {
		if sample.Remapped && !reread {
			r.walker.Close()
			reread = true
		}
		t.sampled = s.clock.FromMonotonic(sample.At)
		fresh := sample.Newest && time.Duration(s.clock.Now()-t.sampled) < t.period
		stack := r.walker.Copied(t.tid, sample.PC, sample.Registers, &sample.Stack, fresh)
		var doing trace.Doing
		doing.Syscall, doing.File = r.accounts.NoteSample(t.tid, &t.account, t.sampled, sample.PC, sample.Registers, stack)
		r.add(t, stack, trace.Sample{Doing: doing, At: t.sampled, Weight: t.period + t.carried})
		t.carried, t.count, r.python = 0, t.count+1, r.python || r.walker.RunsPython()
	})
	if lost > 0 { // the thread ran, and nobody knows where
		s.profile.Lost += lost
		r.add(t, process.Sampled{}, trace.Sample{At: t.sampled, Weight: time.Duration(lost) * t.period})
	}
}
