package fleet_test

import (
	"slices"
	"testing"
	"time"

	"mpitrace/analyze/fleet"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/madefleet"
)

// smallSite has jobs of 32 core-hours a host, one a day.
func smallSite() *madefleet.Site {
	site := madefleet.New(0, 0, 0)
	add := func(user, program string, hosts ...string) *fleet.Job {
		j := site.Add(user, program, time.Duration(len(site.Jobs))*24*time.Hour, hosts...)
		j.Seconds, j.Lost.Waiting = 3600, 3600
		return j
	}
	add("ann", "ocean", "n1.site", "n2.site")
	madefleet.Hang(add("ann", "ocean", "n1.site"), report.Deadlock)
	madefleet.Hang(add("ann", "ocean", "n3.site", "n4.site"), report.Deadlock)
	madefleet.Die(add("bob", "python3 /home/bob/fit.py", "n4.site"))
	return site
}

func TestLossesAddUpByCauseProgramAndUser(t *testing.T) {
	r := judge(smallSite())
	if want := (fleet.Sum{Jobs: 4, Hung: 2, Failed: 1, CoreHours: 192, Lost: fleet.Lost{Hang: 48, Death: 32, Waiting: 1, Total: 81}}); r.Total != want {
		t.Errorf("got %+v", r.Total)
	}
	var got []string
	for _, g := range slices.Concat(r.ByCause, r.ByProgram, r.ByUser, fleet.Top(r.ByCause, 1)) {
		got = append(got, g.Name+" "+fleet.Hours(g.Lost.Total))
	}
	want := []string{
		"deadlock 48", "rank-exited: crash 32", "no finding 1", "ocean 49", "python3 /home/bob/fit.py 32", "ann 49", "bob 32", "deadlock 48", "(2 more) 33",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if r.Period != "day" || len(r.Periods) != 4 || r.Periods[2].Lost.Hang != 32 {
		t.Errorf("got by %s: %+v", r.Period, r.Periods)
	}
}

func TestAJobThatStillHangsComesFirstAndAlikeOnesOnce(t *testing.T) {
	site := smallSite()
	live := site.Add("cy", "tiny", 0, "n9")
	live.Seconds, live.Live, live.Private, live.Path = 60, true, true, "-my run.trace"
	madefleet.Hang(live, report.Deadlock)
	var got []report.Command
	first := judge(site).LookFirst
	for _, j := range first {
		got = append(got, j.Command)
	}
	want := []report.Command{"mpitrace analyze './-my run.trace'  # as cy", "mpitrace analyze 000002.trace", "mpitrace analyze 000003.trace"}
	if !slices.Equal(got, want) || first[1].Jobs != 2 || first[1].Lost != 48 {
		t.Errorf("got %+v", first)
	}
}

func TestCopiesCountOnceAndNoUserReplacesAnothersJob(t *testing.T) {
	site := smallSite()
	same, earlier, altered := *site.Jobs[1], *site.Jobs[1], *site.Jobs[1]
	earlier.Live, earlier.Seconds = true, 1
	altered.Owner, altered.Written, altered.Outcome = "eve", 1<<60, string(report.Completed)
	want := judge(site).Total
	site.Jobs = append([]*fleet.Job{&earlier, &altered, &same}, site.Jobs...)
	if r := judge(site); r.Total != want || r.Copies != 3 {
		t.Errorf("got %+v and %d copies", r.Total, r.Copies)
	}
	altered.User = "eve"
	if r := judge(site); r.Total.Hung != want.Hung || r.Total.Jobs != want.Jobs+1 {
		t.Errorf("got %+v", r.Total)
	}
}

func TestFilters(t *testing.T) {
	names := func(all ...string) (n fleet.Names) {
		for _, name := range all {
			n.Add(name)
		}
		return n
	}
	for name, c := range map[string]struct {
		filter fleet.Filter
		want   int
	}{
		"since":        {fleet.Filter{Since: madefleet.Start.AddDate(0, 0, 1)}, 3},
		"until":        {fleet.Filter{Until: madefleet.Start.AddDate(0, 0, 1)}, 1},
		"user":         {fleet.Filter{Users: names("bob", "nobody")}, 1},
		"script":       {fleet.Filter{Programs: names("fit.py")}, 1},
		"pattern":      {fleet.Filter{Programs: names("oce*")}, 3},
		"short host":   {fleet.Filter{Hosts: names("n1", "n3")}, 3},
		"all together": {fleet.Filter{Users: names("ann"), Hosts: names("n4.site")}, 1},
		"none":         {fleet.Filter{Users: names("nobody")}, 0},
	} {
		if r := fleet.Analyze(smallSite().Jobs, fleet.Skipped{}, fleet.Options{Filter: c.filter}); r.Total.Jobs != c.want || r.FilteredOut != 4-c.want {
			t.Errorf("%s: %s", name, r.Summary)
		}
	}
}

func TestWhatGotWorse(t *testing.T) {
	date := madefleet.Start.Add(madefleet.Length * 2 / 3)
	for want, c := range map[string]struct {
		share float64
		spoil func(*fleet.Job)
	}{
		"jobs of qcd that ran slowly": {1, func(j *fleet.Job) {
			if j.Program == "qcd" {
				j.Seconds *= 1.6
			}
		}},
		"jobs of md that hung or died": {0.7, func(j *fleet.Job) {
			if j.Program == "md" {
				madefleet.Die(j)
			}
		}},
		"jobs that ended in network-stall": {0.1, func(j *fleet.Job) { madefleet.Hang(j, report.NetworkStall) }},
	} {
		site := madefleet.New(6, jobs, hosts)
		site.Spoil(c.share, func(j *fleet.Job) {
			if j.Started >= date.UnixNano() {
				c.spoil(j)
			}
		})
		for _, opts := range []fleet.Options{{WorseSince: date}, {Filter: fleet.Filter{Since: date}}} {
			r := fleet.Analyze(site.Jobs, fleet.Skipped{}, opts)
			if !slices.ContainsFunc(r.Worse, func(c fleet.Change) bool { return c.Name() == want }) ||
				slices.ContainsFunc(r.Worse, func(c fleet.Change) bool { return c.Program == "ocean" }) || r.Findings[0].Kind != report.Regression {
				t.Errorf("want %s, got %+v", want, r.Worse)
			}
		}
	}
}

func TestADateWithNoJobBeforeItGivesANote(t *testing.T) {
	r := fleet.Analyze(smallSite().Jobs, fleet.Skipped{}, fleet.Options{WorseSince: madefleet.Start})
	if want := []string{"nothing shows what got worse: no job started before 2026-03-01"}; !slices.Equal(r.Notes, want) || !r.WorseSince.IsZero() {
		t.Errorf("got %q, and a comparison at %v", r.Notes, r.WorseSince)
	}
}

func TestCausesOfWaitingThatRestOnTheStateAloneSaySo(t *testing.T) {
	site := smallSite()
	for _, j := range site.Jobs {
		j.StateOnly = true
	}
	want := []string{"the history of 1 completed job was not analysed, so 'mpitrace analyze' may find other causes of waiting"}
	if r := judge(site); !slices.Equal(r.Notes, want) {
		t.Errorf("got %q", r.Notes)
	}
}
