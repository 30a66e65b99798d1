// Package simulate makes realistic traces of any size through the real writer, without MPI.
//
// The program that it plays is a stencil code. In each step a rank computes, exchanges halos with
// its six neighbours on a periodic grid, and joins a reduction. Hosts have clocks of their own.
package simulate

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"mpitrace/internal/record/parts"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

// Fault is what goes wrong in the job.
type Fault string

// The faults.
const (
	Healthy   Fault = "healthy"
	Straggler Fault = "straggler" // the culprit computes for twice as long as the others
	// Hang has the culprit compute for ever in the last step. Its neighbours wait for its halos,
	// and all others wait in the reduction.
	Hang Fault = "hang"
)

// Options describes a job. Only Ranks is required.
type Options struct {
	Ranks int
	Hosts int // by default one for every 64 ranks
	// Calls is about how many all ranks make together. Each rank makes at least two steps.
	Calls   int64
	Fault   Fault
	Seed    uint64
	MaxSize int64 // of each host's history; zero for no bound
}

// Culprit returns the rank that has the fault.
func (o Options) Culprit() int32 { return int32(o.Ranks * 2 / 3) }

const (
	stallAfter = time.Minute
	// flushInterval is how often an agent ends a chunk.
	flushInterval = 500 * time.Millisecond
)

var epoch = time.Date(2025, time.March, 1, 12, 0, 0, 0, time.UTC)

// Write writes the sealed trace of a job.
func Write(path string, o Options) error {
	dir, err := os.MkdirTemp(filepath.Dir(path), "simulate-*"+layout.Suffix)
	if err != nil {
		return err
	}
	if err = WriteParts(dir, o); err == nil {
		_, err = parts.Seal(path, dir)
	}
	return errors.Join(err, parts.Remove(dir))
}

// WriteParts writes the parts folder of a job. It holds one host in memory at a time.
func WriteParts(dir string, o Options) error {
	o.Hosts, o.Fault = cmp.Or(o.Hosts, (o.Ranks+63)/64), cmp.Or(o.Fault, Healthy)
	switch {
	case o.Ranks < 2 || o.Hosts < 1 || o.Hosts > o.Ranks:
		return fmt.Errorf("cannot place %d ranks on %d hosts: a job needs two ranks, and a host one", o.Ranks, o.Hosts)
	case o.Fault != Healthy && o.Fault != Straggler && o.Fault != Hang:
		return fmt.Errorf("the fault is %q, and must be %s, %s or %s", o.Fault, Healthy, Straggler, Hang)
	}
	s := newSchedule(o)
	for i := range o.Hosts {
		if err := newHost(s, i).write(dir); err != nil {
			return err
		}
	}
	run := &trace.Run{Version: "simulated", Program: "mpirun", Start: epoch.UnixNano(), End: epoch.Add(s.end()).UnixNano()}
	if o.Fault == Hang {
		run.Status, run.KilledOnStall = 124, true
	}
	return parts.WriteRun(dir, run)
}

type host struct {
	*schedule
	index       int
	first, last int32 // ranks; last is the next host's first
	uptime      time.Duration
	wallError   time.Duration
}

func newHost(s *schedule, i int) *host {
	random := rand.New(rand.NewPCG(s.Seed, uint64(i)))
	return &host{
		schedule: s, index: i, first: int32(i * s.Ranks / s.Hosts), last: int32((i + 1) * s.Ranks / s.Hosts),
		uptime:    time.Hour + time.Duration(random.Int64N(int64(1000*time.Hour))),
		wallError: time.Duration(random.Int64N(int64(200 * time.Microsecond))),
	}
}

func (h *host) clock(since time.Duration) trace.Time { return trace.Time(h.uptime + since) }

func (h *host) write(dir string) error {
	name := fmt.Sprintf("node%05d", h.index+1)
	store := parts.Create(dir, parts.Options{
		Job: "simulated", Host: name, Part: trace.PartID(h.index + 1), MaxSize: h.MaxSize, NoSync: true,
	})
	var ranks []*rank
	for id := h.first; id < h.last; id++ {
		ranks = append(ranks, newRank(h, id, store.Recorder(id)))
	}
	for step, flushed := 0, time.Duration(0); step < h.steps(); step++ {
		flush := h.starts[step]-flushed > flushInterval
		for _, r := range ranks {
			if flush {
				flushed = h.starts[step]
				r.recorder.Flush()
			}
			r.step(step)
		}
	}
	state := h.state(name)
	for _, r := range ranks {
		state.Ranks = append(state.Ranks, r.finish())
	}
	pulse := &trace.Pulse{At: state.At, Snapshot: state.At, JobSize: h.Ranks, Ranks: len(ranks), Final: true}
	return errors.Join(store.WriteState(state), store.WritePulse(pulse), store.Close())
}

func (h *host) state(name string) *trace.Host {
	state := &trace.Host{
		JobSize: h.Ranks, StallAfter: stallAfter, At: h.clock(h.end()), Final: true, Sites: sites,
		Machine: trace.Machine{CPUModel: "Simulated CPU", CPUs: int(h.last - h.first), Kernel: "6.1.0", Arch: "amd64", Boot: name},
		Setups: []trace.Setup{{
			Library: "Open MPI", Version: "5.0.5", ABI: "openmpi", Path: "/opt/mpi/lib/libmpi.so.40",
			Settings: map[string]string{"OMPI_MCA_pml": "ucx"},
		}},
	}
	const samples = 16
	for i := range int64(samples + 1) {
		since := time.Duration(int64(h.end()) / samples * i)
		state.Clock = append(state.Clock, trace.ClockSample{At: h.clock(since), Wall: epoch.Add(since + h.wallError).UnixNano()})
	}
	return state
}
