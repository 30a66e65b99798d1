package attach

import (
	"context"
	"os"
	"strings"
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
				blameYama(hosts[i])
			}
			return err
		})
	}
	return hosts, group.Wait()
}

// blameYama names the cause of a refusal at the level of Yama that a recorded job gets around.
func blameYama(host *trace.Host) {
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // not every kernel has Yama
	if strings.TrimSpace(string(scope)) != "1" || os.Geteuid() == 0 {
		return
	}
	for _, r := range host.Ranks {
		for i := range r.Process.Tasks {
			if task := &r.Process.Tasks[i]; strings.HasPrefix(task.NoStack, "ptrace is denied") {
				task.NoStack = "ptrace is denied: Yama forbids it, with kernel.yama.ptrace_scope at 1. " +
					"Ask an administrator for 0, or start the job under mpitrace, which works at 1"
			}
		}
	}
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
