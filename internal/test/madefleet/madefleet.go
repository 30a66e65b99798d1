// Package madefleet makes the summaries of a site's jobs from a seed. The site is healthy, but hard
// on a careless test: low hosts are the busiest, neighbours share jobs, large jobs fail more, programs
// differ tenfold in how often they fail, some users keep to their own hosts, and failures are rerun.
package madefleet

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"mpitrace/analyze/fleet"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// Start is when the first job starts. The others follow within Length.
var Start = time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)

// Length is the time that a fleet spans.
const Length = 30 * 24 * time.Hour

// Site is a made site, whose jobs a test may spoil.
type Site struct {
	*rand.Rand
	Jobs []*fleet.Job
}

// Host names the host of a number.
func Host(number int) string { return fmt.Sprintf("n%03d", number) }

// New makes a healthy site.
func New(seed uint64, jobs, hosts int) *Site {
	const users = 12
	s := &Site{Rand: rand.New(rand.NewPCG(seed, 1))}
	for len(s.Jobs) < jobs {
		user, program := s.IntN(users), s.IntN(3)
		reach := hosts
		if user%4 == 0 {
			reach = hosts / 4
		}
		size := 1 + s.IntN(1+s.IntN(max(reach/4, 1)))
		first := 1 + min(s.IntN(reach-size+1), s.IntN(reach-size+1))
		var names []string
		for i := range size {
			names = append(names, Host(first+i))
		}
		risk := (0.02 + 0.18*float64((user+program)%4)/3) * (0.5 + 4*float64(size)/float64(hosts))
		fails, runs := s.Float64() < risk, 1
		if fails {
			runs += s.IntN(3) * s.IntN(3)
		}
		at := time.Duration(float64(Length) * float64(len(s.Jobs)) / float64(jobs))
		for run := range min(runs, jobs-len(s.Jobs)) {
			j := s.Add(fmt.Sprint("user", user), []string{"ocean", "md", "qcd"}[program], at+time.Duration(run)*time.Minute, names...)
			if fails {
				s.breakByItself(j, names)
			} else if s.IntN(50) == 0 {
				Blame(j, report.NetworkLoss, report.Warning, names[s.IntN(size)])
			}
		}
	}
	return s
}

// breakByItself mostly blames the first host, as bugs of rank 0 do.
func (s *Site) breakByItself(j *fleet.Job, names []string) {
	host := names[s.IntN(2)*s.IntN(len(names))]
	if s.IntN(2) == 0 {
		Hang(j, report.Deadlock, host)
	} else {
		Die(j, host)
	}
}

// Add adds a job that completed in about an hour.
func (s *Site) Add(user, program string, at time.Duration, hosts ...string) *fleet.Job {
	const ranksAHost = 32
	id, ranks, parallel := fmt.Sprintf("%06d", len(s.Jobs)), ranksAHost*len(hosts), 0.8+0.15*s.Float64()
	j := &fleet.Job{Owner: user, Path: id + ".trace", Summary: trace.Summary{
		Run: id, Job: id, BatchJob: id, User: user, Program: program, Command: program, Outcome: string(report.Completed),
		Started: Start.Add(at).UnixNano(), Seconds: 3600 * (1 + 0.1*s.NormFloat64()),
		Ranks: ranks, Cores: ranks, Hosts: len(hosts), HostNames: trace.MakeHostList(hosts),
		Efficiency: &trace.Efficiency{Parallel: parallel, LoadBalance: 1, Communication: parallel},
	}}
	j.Lost.Waiting = (1 - parallel) * j.CoreSeconds()
	s.Jobs = append(s.Jobs, j)
	return j
}

// Spoil changes a share of the completed jobs that had all of some hosts.
func (s *Site) Spoil(share float64, spoil func(*fleet.Job), hosts ...string) {
	for _, j := range s.Jobs {
		names := j.HostNames.Names()
		lacks := func(host string) bool { return !slices.Contains(names, host) }
		if j.Outcome == string(report.Completed) && !slices.ContainsFunc(hosts, lacks) && s.Float64() < share {
			spoil(j)
		}
	}
}

// Blame gives a job its one finding.
func Blame(j *fleet.Job, kind report.Kind, severity report.Severity, hosts ...string) {
	j.Kind, j.Severity, j.Verdict = string(kind), string(severity), "a made "+string(kind)+"."
	j.Findings = []trace.SummaryFinding{{Kind: j.Kind, Severity: j.Severity, Hosts: hosts}}
}

// Hang makes a job hang for its second half.
func Hang(j *fleet.Job, kind report.Kind, hosts ...string) {
	Blame(j, kind, report.Error, hosts...)
	j.Outcome, j.Lost = string(report.Hung), trace.CoreSeconds{Hang: j.CoreSeconds() / 2}
}

// Die makes a rank crash.
func Die(j *fleet.Job, hosts ...string) {
	Blame(j, report.RankExited, report.Error, hosts...)
	j.Outcome, j.Death, j.Lost = string(report.Failed), string(report.DeathByCrash), trace.CoreSeconds{Death: j.CoreSeconds()}
}

// Write stores each job's summary in a file of its own.
func (s *Site) Write(dir string) error {
	for _, j := range s.Jobs {
		data, err := trace.AppendSummaries([]byte(trace.Preamble), []trace.Summary{j.Summary})
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, j.Path), data, 0o600)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
