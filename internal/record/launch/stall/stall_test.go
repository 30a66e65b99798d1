package stall

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"mpitrace/trace"
)

const never = 1000 * time.Hour

// A story is a job whose ranks all wait from some moment on.
type story struct {
	hosts               int
	interval, threshold time.Duration
	stopsAt             time.Duration
	// alter changes what the last host reports. It may leave the pulse as it was at an earlier time.
	alter func(p *trace.Pulse, now time.Duration)
}

func (s story) pulses(now time.Duration) []trace.Pulse {
	pulses := make([]trace.Pulse, s.hosts)
	for i := range pulses {
		phase := s.interval * time.Duration(i) / time.Duration(s.hosts)
		at := (now + phase).Truncate(s.interval) - phase
		quiet := max(at-s.stopsAt, 0)
		pulses[i] = trace.Pulse{
			Part: trace.PartID(i), Job: "job", Host: fmt.Sprint("h", i), At: trace.Time(at), Interval: s.interval,
			JobSize: s.hosts, Ranks: 1, Alive: 1, Quiet: quiet, LongestWait: quiet,
		}
	}
	if s.alter != nil {
		s.alter(&pulses[s.hosts-1], now)
	}
	return pulses
}

// play follows a story until its job has stalled, or to the end. It returns the last that was
// known of the job, at which time, and how many pulses were read.
func (s story) play(end time.Duration) (job *Job, now time.Duration, reads int) {
	var start time.Time
	tracker := NewTracker(s.threshold, start)
	for {
		jobs, pause := tracker.Look(s.pulses(now), start.Add(now))
		if job, reads = jobs[0], reads+s.hosts; job.Stalled || now > end {
			return job, now, reads
		}
		now += pause
	}
}

func TestStallIsSeenWithinASecondOfTheThreshold(t *testing.T) {
	for _, threshold := range []time.Duration{time.Second, 2 * time.Second, time.Minute, 10 * time.Minute} {
		for stopsAt := time.Duration(0); stopsAt < 2*threshold; stopsAt += threshold / 7 {
			s := story{hosts: 16, interval: 400 * time.Millisecond, threshold: threshold, stopsAt: stopsAt}
			if _, at, _ := s.play(5 * threshold); at < stopsAt+threshold || at > stopsAt+threshold+time.Second {
				t.Errorf("a job that stops at %v is seen to have stalled for %v at %v", stopsAt, threshold, at)
			}
		}
	}
}

func TestAStallWaitsForEvidenceButNotForEver(t *testing.T) {
	for gathersUntil, earliest := range map[time.Duration]time.Duration{
		2500 * time.Millisecond: 2500 * time.Millisecond,
		never:                   2*time.Second + gatheringTimeout,
	} {
		s := story{hosts: 3, interval: 100 * time.Millisecond, threshold: 2 * time.Second}
		s.alter = func(p *trace.Pulse, _ time.Duration) { p.Gathering = p.Quiet < gathersUntil }
		if job, at, _ := s.play(time.Minute); !job.Stalled || at < earliest || at > earliest+300*time.Millisecond {
			t.Errorf("with a host that gathers until %v, stalled is %v at %v", gathersUntil, job.Stalled, at)
		}
	}
}

func TestWhatIsNoStall(t *testing.T) {
	for name, alter := range map[string]func(*trace.Pulse, time.Duration){
		"one host moves": func(p *trace.Pulse, _ time.Duration) { p.Quiet = 0 },
		"one host's news is late": func(p *trace.Pulse, now time.Duration) {
			p.At, p.Quiet = trace.Time(now.Truncate(5*time.Second)), 0
		},
	} {
		s := story{hosts: 3, interval: 400 * time.Millisecond, threshold: time.Second, alter: alter}
		if job, at, _ := s.play(time.Minute); job.Stalled {
			t.Errorf("%s: stalled at %v", name, at)
		}
	}
	computing := story{hosts: 1, interval: 400 * time.Millisecond, threshold: time.Second}
	computing.alter = func(p *trace.Pulse, _ time.Duration) { p.LongestWait = 0 }
	if job, at, _ := computing.play(time.Minute); job.Stalled {
		t.Errorf("a job that computes has stalled at %v", at)
	}
}

func TestOneSuspendedHostShowsInTheStall(t *testing.T) {
	s := story{hosts: 3, interval: 400 * time.Millisecond, threshold: time.Second}
	s.alter = func(p *trace.Pulse, _ time.Duration) { p.Suspended, p.LongestWait = true, 0 }
	if job, _, _ := s.play(time.Minute); !job.Stalled || !job.Suspended {
		t.Errorf("got %+v", job)
	}
}

func TestSilentHostIsNamedAndNotBelieved(t *testing.T) {
	s := story{hosts: 3, interval: 400 * time.Millisecond, threshold: 2 * time.Second}
	s.alter = func(p *trace.Pulse, _ time.Duration) { p.At, p.Quiet, p.LongestWait = 1, time.Hour, time.Hour }
	if job, _, _ := s.play(time.Minute); !slices.Equal(job.Silent, []string{"h2"}) || job.Quiet > 10*time.Second {
		t.Errorf("got %+v", job)
	}
}

func TestRanksWithoutAHostAreUnseen(t *testing.T) {
	s := story{hosts: 3, interval: 400 * time.Millisecond, threshold: time.Second}
	s.alter = func(p *trace.Pulse, _ time.Duration) { p.JobSize = 8 }
	if job, _, _ := s.play(time.Minute); job.Unseen != 5 {
		t.Errorf("got %+v", job)
	}
}

// docs/clusters.md states these rates.
func TestReadsASecondAt2000Hosts(t *testing.T) {
	s := story{hosts: 2000, interval: 4 * time.Second, threshold: time.Minute, stopsAt: never}
	if _, at, reads := s.play(20 * time.Minute); float64(reads-s.hosts)/at.Seconds() > 40 {
		t.Errorf("a healthy job costs %d reads in %v", reads, at)
	}
	s.threshold, s.stopsAt = time.Second, 2*time.Minute
	if _, at, reads := s.play(time.Hour); float64(reads-s.hosts)/at.Seconds() > 500 || at > s.stopsAt+10*time.Second {
		t.Errorf("at the lowest threshold, a job costs %d reads and is seen to stall at %v", reads, at)
	}
}
