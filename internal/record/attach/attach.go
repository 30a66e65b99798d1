// Package attach looks at a job that was started without mpitrace. It finds the ranks by the
// variables that their launcher gave them, and runs an agent with no shim on each of their hosts.
package attach

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"mpitrace/internal/present/words"
	"mpitrace/internal/record/parts"
	"mpitrace/trace"
)

// hostsAtOnce bounds the remote shells.
const hostsAtOnce = 256

// Target names a job by one of its fields.
type Target struct {
	PID   int    // of its launcher, a script above that, or a rank
	Slurm string // a job or step
}

// Look observes the job for some seconds, and returns a snapshot of each of its hosts.
func Look(ctx context.Context, target Target) ([]*trace.Host, error) {
	table, err := listProcesses()
	if err != nil {
		return nil, err
	}
	var p *plan
	if target.Slurm != "" {
		p, err = planForSlurm(ctx, target.Slurm, nil)
	} else {
		p, err = planFor(ctx, target.PID, table)
	}
	if err != nil {
		return nil, err
	}
	hosts, unreached, err := p.carryOut(ctx, p.selector.jobs(table))
	if err != nil {
		return nil, err
	}
	if len(hosts) == 0 {
		return nil, errors.New(strings.Join(append([]string{"found no MPI rank of " + p.subject + ": they may not have started yet, or have ended"}, unreached...), "\n"))
	}
	reconcile(hosts, unreached)
	return hosts, nil
}

// carryOut observes all hosts at the same time.
func (p *plan) carryOut(ctx context.Context, local []*job) (hosts []*trace.Host, unreached []string, err error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	others := otherHosts(p.hosts)
	if p.selector.SlurmJob == "" && len(local) == 1 && len(local[0].ranks) == local[0].size {
		others = nil
	}
	p.selector.Origin, _ = os.Hostname()
	answers, failures := make([][]*trace.Host, len(others)), make([]error, len(others))
	var group errgroup.Group
	group.SetLimit(hostsAtOnce + 1)
	group.Go(func() (err error) {
		hosts, err = observe(ctx, local)
		return err
	})
	for i, host := range others {
		group.Go(func() error {
			answers[i], failures[i] = p.ask(ctx, executable, host)
			return nil
		})
	}
	if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
		return nil, nil, err
	}
	for i, host := range others {
		if failures[i] != nil {
			unreached = append(unreached, fmt.Sprintf("%s could not be reached: %v", host, failures[i]))
		}
		for _, h := range answers[i] { // a host may be listed under two names
			if !slices.ContainsFunc(hosts, func(known *trace.Host) bool { return known.Name == h.Name && known.Job == h.Job }) {
				hosts = append(hosts, h)
			}
		}
	}
	return hosts, unreached, nil
}

// reconcile adds what only all hosts together show.
func reconcile(hosts []*trace.Host, unreached []string) {
	jobs := map[string][]*trace.Host{}
	known := slices.IndexFunc(hosts, func(h *trace.Host) bool { return h.Job != unnamedJob })
	for _, h := range hosts {
		if h.Job == unnamedJob && known >= 0 {
			h.Job = hosts[known].Job
		}
		jobs[h.Job] = append(jobs[h.Job], h)
	}
	for _, job := range jobs {
		job[0].Attached.OtherJobs, job[0].Attached.Unreached = len(jobs)-1, unreached
		numberHidden(job)
	}
}

// numberHidden gives the numbers that are left to the ranks that hide theirs.
func numberHidden(job []*trace.Host) {
	taken, next := map[int32]bool{}, int32(0)
	for _, h := range job {
		for _, r := range h.Ranks {
			taken[r.Rank] = true
		}
	}
	for _, h := range job {
		var guessed []int32
		for _, r := range h.Ranks {
			if r.Rank >= firstUnnumbered {
				for taken[next] {
					next++
				}
				r.Rank, taken[next], guessed = next, true, append(guessed, next)
			}
		}
		if guessed != nil {
			h.Problems = append(h.Problems, "the numbering of "+words.Ranks(guessed)+" is a guess from the order of pids, as the environment can't be read")
		}
		slices.SortFunc(h.Ranks, func(a, b *trace.Rank) int { return int(a.Rank - b.Rank) })
	}
}

// WriteParts writes snapshots into a parts folder.
func WriteParts(dir string, hosts []*trace.Host) error {
	for _, h := range hosts {
		store := parts.Create(dir, parts.Options{Job: h.Job, Host: h.Name, NoSync: true})
		if err := errors.Join(store.WriteState(h), store.Close()); err != nil {
			return err
		}
	}
	return nil
}
