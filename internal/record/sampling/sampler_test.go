package sampling

import (
	"strings"
	"testing"
	"time"

	"mpitrace/shim/config"
)

func TestThePeriodFollowsWhatSamplingCostsTheJob(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		ranks, threads, cpus int
		age, between, want   time.Duration
	}{
		"a CPU to spare":         {64, 64, 128, time.Hour, 0, lastPeriod},
		"a rank on each CPU":     {64, 64, 64, time.Hour, 0, 250 * ms},
		"a thread on each CPU":   {16, 64, 64, time.Hour, 0, 250 * ms},
		"work between rounds":    {20, 20, 64, time.Hour, 3 * ms, 100 * ms},
		"the same, at the start": {100, 100, 128, -time.Hour, 30 * ms, firstPeriod},
	} {
		p := newPace(config.AutoSample)
		p.began = p.began.Add(-c.age)
		for range 20 {
			p.owed += c.between
			p.charge(ms, payingCores(c.ranks, c.threads, c.cpus))
		}
		if p.period != c.want {
			t.Errorf("%s: the period is %v, want %v", name, p.period, c.want)
		}
	}
}

func TestAPanicEndsOnlyTheSamplingAndIsTold(t *testing.T) {
	s := New(config.AutoSample, nil)
	s.attempt(func() { panic("a wild frame") })
	s.attempt(func() { t.Error("it went on") })
	if why := s.Follow(nil).Profile.Why; !strings.Contains(why, "a wild frame") {
		t.Errorf("the reason is %q", why)
	}
}
