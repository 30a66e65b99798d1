package fleet_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"mpitrace/analyze/fleet"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/madefleet"
	"mpitrace/trace"
)

var fleets = flag.Int("fleets", 100, "how many healthy fleets to count false alarms in")

const jobs, hosts = 1000, 64

func judge(site *madefleet.Site) *fleet.Result {
	return fleet.Analyze(site.Jobs, fleet.Skipped{}, fleet.Options{})
}

func suspects(r *fleet.Result) (names []string) {
	for _, s := range r.Suspects {
		names = append(names, s.Name())
	}
	slices.Sort(names)
	return names
}

func TestHealthyFleetsRaiseNoAlarmBeyondTheStatedRate(t *testing.T) {
	suspect, worse := 0, 0
	for seed := range uint64(*fleets) {
		site := madefleet.New(seed, []int{60, 300, 1500}[seed%3], []int{8, 32, 64, 128}[seed%4])
		r := fleet.Analyze(site.Jobs, fleet.Skipped{}, fleet.Options{WorseSince: madefleet.Start.Add(madefleet.Length / 2)})
		suspect, worse = suspect+min(len(r.Suspects), 1), worse+min(len(r.Worse), 1)
	}
	t.Logf("of %d fleets, %d have a suspect and %d got worse", *fleets, suspect, worse)
	if most := *fleets / 100; suspect > most || worse > most {
		t.Errorf("want at most %d of each", most)
	}
}

func TestAPlantedFaultIsFoundAndNoNeighbourIsBlamed(t *testing.T) {
	const bad, other = "n020", "n037"
	die := func(j *fleet.Job) { madefleet.Die(j) }
	for name, c := range map[string]struct {
		plant    func(*madefleet.Site)
		want     []string
		severity report.Severity
	}{
		"jobs die, and nothing names the host": {func(s *madefleet.Site) { s.Spoil(0.9, die, bad) }, []string{bad}, report.Error},
		"two hosts": {func(s *madefleet.Site) {
			s.Spoil(0.9, die, bad)
			s.Spoil(1, die, other)
		}, []string{bad, other}, report.Error},
		"jobs take longer, and nothing names the host": {func(s *madefleet.Site) {
			s.Spoil(1, func(j *fleet.Job) { j.Seconds *= 1.8 }, bad)
		}, []string{bad}, report.Warning},
		"jobs of any length wait more": {func(s *madefleet.Site) {
			s.Spoil(1, func(j *fleet.Job) { j.Seconds *= 1 + 9*s.Float64() })
			s.Spoil(1, func(j *fleet.Job) { j.Efficiency.Parallel /= 2 }, bad)
		}, []string{bad}, report.Warning},
		"a few stalls name it and a peer": {func(s *madefleet.Site) {
			s.Spoil(0.4, func(j *fleet.Job) {
				names := j.HostNames.Names()
				madefleet.Hang(j, report.NetworkStall, slices.Compact([]string{bad, names[s.IntN(len(names))]})...)
			}, bad)
		}, []string{bad}, report.Error},
		"a few ranks crash on it": {func(s *madefleet.Site) {
			s.Spoil(0.3, func(j *fleet.Job) { madefleet.Die(j, bad) }, bad)
		}, []string{bad}, report.Error},
		"a link": {func(s *madefleet.Site) {
			s.Spoil(0.6, func(j *fleet.Job) { madefleet.Blame(j, report.SlowLink, report.Warning, bad, "n022") }, bad, "n022")
		}, []string{"the link between n020 and n022"}, report.Warning},
	} {
		for seed := range uint64(5) {
			site := madefleet.New(seed, 2*jobs, hosts)
			c.plant(site)
			r := judge(site)
			if got := suspects(r); !slices.Equal(got, c.want) || r.Findings[0].Severity != c.severity || r.Suspects[0].OnlyUser != "" {
				t.Errorf("%s, seed %d: got %q: %+v", name, seed, got, r.Suspects)
			}
		}
	}
}

func TestAFindingNamesTheDeviceAndWhatToRun(t *testing.T) {
	site := madefleet.New(1, jobs, hosts)
	site.Spoil(0.8, func(j *fleet.Job) {
		madefleet.Hang(j, report.NetworkStall, "n020")
		j.Findings[0].Links = []trace.Link{{Host: "n020", Device: "ib0"}}
	}, "n020")
	f := judge(site).Findings[0]
	text := fmt.Sprint(f.Summary, f.Evidence, f.Advice)
	for _, want := range []string{"n020 ib0", "mpitrace preflight -- srun", "NodeName=n020 State=DRAIN", "mpitrace analyze 0"} {
		if f.Kind != report.SuspectHost || !strings.Contains(text, want) {
			t.Errorf("%s lacks %q: %s", f.Kind, want, text)
		}
	}
}

func TestOneUsersBugIsNotTheFaultOfItsHosts(t *testing.T) {
	for name, c := range map[string]struct {
		hosts       []string
		worksBeside bool
	}{
		"rerun until it is given up":   {hosts: []string{"n030", "n031", "n032"}},
		"rerun on one host":            {hosts: []string{"n030"}},
		"while its other inputs work":  {[]string{"n030", "n031", "n032"}, true},
		"the same, on one shared host": {[]string{"n030"}, true},
	} {
		for _, othersToo := range []bool{true, false} {
			site := madefleet.New(2, 0, hosts)
			if othersToo {
				site = madefleet.New(2, jobs, hosts)
			} else if c.worksBeside && len(c.hosts) == 1 {
				continue // nothing tells that from a bad host
			}
			for i := range 60 {
				var elsewhere []string
				for k := range c.hosts {
					elsewhere = append(elsewhere, madefleet.Host(1+i+k))
				}
				at := time.Duration(i) * time.Hour
				madefleet.Die(site.Add("eve", "buggy", 100*time.Hour+at, c.hosts...), c.hosts[len(c.hosts)/2])
				if c.worksBeside {
					at += 100*time.Hour + time.Minute
				}
				site.Add("eve", "buggy", at, elsewhere...)
			}
			if r := judge(site); len(r.Findings) > 0 {
				t.Errorf("%s, with others %v: %s", name, othersToo, r.Findings[0].Summary)
			}
		}
	}
}

func TestWhatRestsOnOneUserSaysSoAndIsNoError(t *testing.T) {
	claimed := madefleet.New(3, jobs, hosts)
	for i := range 40 {
		j := claimed.Add("eve", fmt.Sprint("program", i), time.Duration(i)*time.Hour, "n040", "n041", "n042", "n043")
		j.User = fmt.Sprint("user", i)
		madefleet.Hang(j, report.NetworkStall, "n041")
	}
	alone := madefleet.New(3, 0, hosts)
	for i := range 60 {
		alone.Add("eve", "solver", time.Duration(i)*time.Hour, madefleet.Host(38+alone.IntN(4)), madefleet.Host(42+alone.IntN(4)))
	}
	alone.Spoil(1, func(j *fleet.Job) { madefleet.Die(j) }, "n041")
	for _, site := range []*madefleet.Site{claimed, alone} {
		r := judge(site)
		if !slices.Equal(suspects(r), []string{"n041"}) || r.HasError() || !strings.Contains(r.Findings[0].Summary.String(), "one user, eve") {
			t.Errorf("got %+v and %q", r.Suspects, r.Notes)
		}
	}
}

func TestHostsThatAlwaysRunTogetherAreNamedTogether(t *testing.T) {
	site := madefleet.New(4, 0, hosts)
	for i := range 200 {
		first := 1 + 2*site.IntN(8)
		site.Add(fmt.Sprint("user", i%4), "solver", time.Duration(i)*time.Hour, madefleet.Host(first), madefleet.Host(first+1))
	}
	site.Spoil(1, func(j *fleet.Job) { madefleet.Die(j) }, "n006")
	if got := suspects(judge(site)); !slices.Equal(got, []string{"one of n005 and n006"}) {
		t.Errorf("got %q", got)
	}
}

func TestAHostIsJudgedAgainstThoseThatTheFilterLeavesOut(t *testing.T) {
	site := madefleet.New(5, jobs, hosts)
	site.Spoil(1, func(j *fleet.Job) { madefleet.Die(j) }, "n020")
	for host, want := range map[string][]string{"n020": {"n020"}, "n021": nil} {
		var opts fleet.Options
		opts.Hosts.Add(host)
		if r := fleet.Analyze(site.Jobs, fleet.Skipped{}, opts); !slices.Equal(suspects(r), want) || r.FilteredOut == 0 {
			t.Errorf("%s: got %q, and %d filtered out", host, suspects(r), r.FilteredOut)
		}
	}
}
