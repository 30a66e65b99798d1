package attach

import (
	"context"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"mpitrace/internal/record/agent"
	"mpitrace/shim/config"
	"mpitrace/shim/fingerprint"
	"mpitrace/trace"
)

const (
	// pulses come 0.4 s apart under stallAfter, and each takes the stacks.
	pulses, stallAfter = 9, 3 * time.Second
	observeTimeout     = 20 * time.Second
	// firstUnnumbered is where the numbers begin that stand in for unknown ones, until all hosts have answered.
	firstUnnumbered = 1 << 30
)

// observe looks at this host's ranks of some jobs, all at once.
func observe(ctx context.Context, jobs []*job) ([]*trace.Host, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	hosts := make([]*trace.Host, len(jobs))
	var group errgroup.Group
	for i, j := range jobs {
		o := agent.Observation{
			Recording: config.Recording{Agent: executable, StallAfter: stallAfter, BPF: "off"},
			Job:       j.name, JobSize: j.size, Pulses: pulses,
		}
		for rank, p := range j.ranks {
			o.Targets = append(o.Targets, target(rank, p))
		}
		for n, p := range j.unnumbered {
			o.Targets = append(o.Targets, target(firstUnnumbered+int32(n), p))
		}
		group.Go(func() (err error) {
			if hosts[i], err = agent.Observe(ctx, o); err == nil {
				hosts[i].Attached = &trace.Attached{}
				watchStacks(ctx, hosts[i])
			}
			return err
		})
	}
	return hosts, group.Wait()
}

func target(rank int32, p *process) agent.Target {
	t := agent.Target{Rank: rank, Process: fingerprint.Process{PID: p.pid, Program: p.name, Path: p.library(), Settings: fingerprint.Settings(p.environ)}}
	if path, err := os.Readlink(p.path("exe")); err == nil {
		t.Program = path
	}
	// Only the library itself could tell which it is. These launchers start no other.
	switch {
	case p.variable("OMPI_COMM_WORLD_SIZE") != "":
		t.Library = "Open MPI"
	case p.variable("I_MPI_HYDRA_UUID") != "":
		t.Library = "Intel MPI"
	}
	return t
}
