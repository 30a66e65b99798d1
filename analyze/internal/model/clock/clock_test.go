package clock_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"mpitrace/analyze/internal/model/clock"
	"mpitrace/trace"
)

const (
	length  = int64(10 * time.Second)
	latency = int64(20 * time.Microsecond)
)

// host is a clock whose errors are known.
type host struct {
	uptime, wallError int64
	drift             float64
}

func (h host) reads(at int64) trace.Time {
	return trace.Time(h.uptime + at + int64(float64(at)*h.drift))
}

func clocksOf(hosts []host) *clock.Set {
	var known []clock.Host
	for _, h := range hosts {
		known = append(known, clock.Host{From: h.reads(0), To: h.reads(length), Wall: 1e18 + h.wallError})
	}
	return clock.New(known)
}

// survey shows all hosts the same random messages each time, and fits the clocks. It returns the
// longest time by which a message had arrived before it was sent.
func survey(s *clock.Survey, set *clock.Set, hosts []host) int64 {
	random := rand.New(rand.NewPCG(1, 2))
	moment := func(h int, at int64) clock.Moment {
		return clock.Moment{Host: int32(h), At: set.Clocks[h].At(hosts[h].reads(at))}
	}
	for range 4000 {
		pair, sent := random.Perm(len(hosts)), random.Int64N(length-2*latency)
		s.Before(moment(pair[0], sent), moment(pair[1], sent+latency+random.Int64N(latency)), 0)
	}
	worst := s.Worst
	s.Fit()
	return worst
}

func TestFittedClocksKeepCausalityAndAgreeWithinTheLatency(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 1))
		hosts := make([]host, 2+random.IntN(4))
		for i := range hosts {
			hosts[i] = host{random.Int64N(1e15), random.Int64N(4e9) - 2e9, (random.Float64() - 0.5) * 100e-6}
		}
		set := clocksOf(hosts)
		s := clock.NewSurvey(set)
		for passes := 1; survey(s, set, hosts) > 0; passes++ {
			if passes == 5 {
				t.Fatalf("seed %d: messages still arrive before they are sent", seed)
			}
		}
		if set.WorstError() > 10*latency {
			t.Errorf("seed %d: the error is given as %d ns", seed, set.WorstError())
		}
		for at := int64(0); at < length; at += length / 100 {
			for i, h := range hosts {
				off := set.Clocks[i].At(h.reads(at)) - set.Clocks[0].At(hosts[0].reads(at))
				if max(off, -off) > set.Error(0, int32(i))+latency {
					t.Fatalf("seed %d: host %d is off by %d ns at %d, and its error is given as %d", seed, i, off, at, set.Error(0, int32(i)))
				}
			}
		}
	}
}

func TestClocksThatBreakNoBoundStayWhereTheyAre(t *testing.T) {
	hosts := []host{{uptime: 1e12}, {uptime: 5e9, wallError: latency / 2}}
	set := clocksOf(hosts)
	if set.WorstError() != clock.Unknown {
		t.Errorf("nothing ties the hosts yet, but the error is %d ns", set.WorstError())
	}
	survey(clock.NewSurvey(set), set, hosts)
	if got := set.Clocks[1].At(hosts[1].reads(1e9)); got != 1e9+latency/2 {
		t.Errorf("one second in, the clock reads %d ns", got)
	}
}
