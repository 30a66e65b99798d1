// Package tracetest lets a test tell the story of a job and get its trace, through the real writer.
//
//	job := tracetest.New(3).OnHosts(3)
//	for r := range job.All {
//		r.Barrier()
//	}
//	job.Rank(0).Compute(time.Second).Send(1, 7, 1024)
//	job.Rank(1).Recv(0, 7, 1024)
//	job.Rank(1).Bcast(0, 150<<20).At("load_mesh solver.c:118").Hang()
//	report, err := analyze.Job(job.Build(t), analyze.Options{})
//
// Each rank begins with MPI_Init. The order in which ranks are told does not matter: calls wait for
// their partners as they would in MPI, and so get their times. Every call returns unless the story
// says Hang, even one that has no partner. Peers and roots are ranks of MPI_COMM_WORLD. A rank has
// not ended unless the story says so, as Job.Finalize does for all.
package tracetest

import (
	"fmt"
	"hash/fnv"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"mpitrace/internal/record/parts"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

// Epoch is the true wall-clock time at which every story starts.
var Epoch = time.Date(2025, time.March, 1, 12, 0, 0, 0, time.UTC)

// Job is a story. Its fields may be set until it is built.
type Job struct {
	ID         string
	StallAfter time.Duration // 2s
	// Quiet is the time from the last thing that happens to the snapshot. If it is zero, it is
	// twice StallAfter when some rank hangs or polls, and else next to nothing.
	Quiet time.Duration
	// Running leaves the parts unsealed, with a live agent.
	Running bool
	Run     *trace.Run
	// Transfer is the time that a message takes: 2µs and 10 GB/s unless it is set.
	Transfer func(from, to int, bytes int64) time.Duration
	// EagerLimit is the size above which a standard send waits for its receive: 64 KiB.
	EagerLimit int64
	// MaxSize bounds each host's history.
	MaxSize int64

	hosts []*Host
	ranks []*Rank
	comms []*trace.Comm
	sites map[trace.SiteID]trace.Site
}

// Host is a machine. Its snapshot may be filled in freely: Machine, Network, Problems and so on.
type Host struct {
	trace.Host
	NetworkLogs []*trace.NetworkLog
	// Missing leaves the host's part out of the trace.
	Missing bool

	// Uptime is what the host's Time reads at the start, and Drift what Time gains in a unit of true time.
	Uptime time.Duration
	Drift  float64
	// WallOffset and WallDrift are the error of its wall clock, which also jumps by Step at StepAt.
	WallOffset   time.Duration
	WallDrift    float64
	Step, StepAt time.Duration
}

// Time returns what the host's clock reads so long after the start of the story.
func (h *Host) Time(since time.Duration) trace.Time {
	return trace.Time(h.Uptime+since) + trace.Time(h.Drift*float64(since))
}

func (h *Host) sample(since time.Duration) trace.ClockSample {
	wall := Epoch.Add(since + h.WallOffset + time.Duration(h.WallDrift*float64(since)))
	if since >= h.StepAt {
		wall = wall.Add(h.Step)
	}
	return trace.ClockSample{At: h.Time(since), Wall: wall.UnixNano()}
}

// New begins the story of a job with so many ranks, all on host h1.
func New(ranks int) *Job {
	j := &Job{
		ID: "job", StallAfter: 2 * time.Second, EagerLimit: 64 << 10, sites: map[trace.SiteID]trace.Site{},
		Transfer: func(_, _ int, bytes int64) time.Duration { return 2*time.Microsecond + time.Duration(bytes/10) },
		comms: []*trace.Comm{{
			ID: trace.World, Kind: trace.Communicator, Name: "MPI_COMM_WORLD", Members: trace.Members{{Step: 1, Count: int32(ranks)}},
		}},
	}
	for rank := range ranks {
		j.ranks = append(j.ranks, newRank(j, rank))
	}
	return j.OnHosts(1)
}

// OnHosts spreads the ranks in blocks over new hosts h1, h2 and so on. Their clocks differ.
func (j *Job) OnHosts(n int) *Job {
	j.hosts = nil
	for i := range n {
		name := fmt.Sprint("h", i+1)
		machine := trace.Machine{CPUModel: "Example CPU", CPUs: 64, Kernel: "6.1.0", Arch: "amd64", Boot: name}
		j.hosts = append(j.hosts, &Host{Host: trace.Host{Name: name, Machine: machine}, Uptime: time.Duration(i+1) * time.Hour})
	}
	for i, r := range j.ranks {
		r.Host = j.hosts[i*n/len(j.ranks)]
	}
	return j
}

// Host returns a host by its number, from zero: Host(0) is h1.
func (j *Job) Host(i int) *Host { return j.hosts[i] }

// Rank returns a rank.
func (j *Job) Rank(rank int) *Rank { return j.ranks[rank] }

// All yields every rank.
func (j *Job) All(yield func(*Rank) bool) {
	for _, r := range j.ranks {
		if !yield(r) {
			return
		}
	}
}

// Finalize has every rank finalize and exit with status 0.
func (j *Job) Finalize() *Job {
	for _, r := range j.ranks {
		r.Finalize()
		r.Exit(0)
	}
	return j
}

// Comm describes a communicator of the ranks, in that order, without recording the call that made
// it. Change the result for a window, a file or an intercommunicator.
func (j *Job) Comm(name string, ranks ...int) *trace.Comm {
	comm := &trace.Comm{
		ID: trace.CommID(len(j.comms) + 1), Kind: trace.Communicator, Name: name, Parent: trace.World, Members: Members(ranks...),
	}
	j.comms = append(j.comms, comm)
	return comm
}

func (j *Job) comm(id trace.CommID) *trace.Comm {
	if id == 0 || int(id) > len(j.comms) {
		return &trace.Comm{}
	}
	return j.comms[id-1]
}

// Members packs ranks.
func Members(ranks ...int) trace.Members {
	list := make([]int32, len(ranks))
	for i, rank := range ranks {
		list[i] = int32(rank)
	}
	return trace.MembersOf(list...)
}

// Site returns the ID of a place written as "function file:line", "file:line" or "function". A file
// that ends in .py makes it Python's. Code outside the program ends with " in " and its module's path.
// " < " joins a function to the one that it is inlined into, and " <- " a site to its Caller.
func (j *Job) Site(place string) trace.SiteID {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(place))
	id := trace.SiteID(hash.Sum64())
	place, caller, called := strings.Cut(place, " <- ")
	hash.Reset()
	_, _ = hash.Write([]byte(place))
	site := trace.Site{ID: id, Module: "/opt/app/app", Offset: hash.Sum64() & 0xffff}
	if called {
		site.Caller = j.Site(caller)
	}
	if inner, module, ok := strings.Cut(place, " in "); ok {
		place, site.Module = inner, module
	}
	for i, part := range strings.Split(place, " < ") {
		if line := sourceLine(part); i == 0 {
			site.Function, site.File, site.Line = line.Function, line.File, line.Line
		} else {
			site.InlinedInto = append(site.InlinedInto, line)
		}
	}
	if strings.HasSuffix(site.File, ".py") {
		site.Module, site.Python = site.File, true
	}
	j.sites[id] = site
	return id
}

func sourceLine(place string) trace.SourceLine {
	function, position := "main", place
	if space := strings.LastIndex(place, " "); space >= 0 {
		function, position = place[:space], place[space+1:]
	}
	file, number, _ := strings.Cut(position, ":")
	if line, err := strconv.Atoi(number); err == nil {
		return trace.SourceLine{Function: function, File: file, Line: line}
	}
	return trace.SourceLine{Function: place}
}

// Write writes the story as run.trace in a temporary folder, and returns that path. For a Running
// job only run.trace.parts is there.
func (j *Job) Write(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.trace")
	j.WriteParts(t, path+layout.Suffix)
	if j.Running {
		return path
	}
	if _, err := parts.Seal(path, path+layout.Suffix); err != nil {
		t.Fatal(err)
	}
	if err := parts.Remove(path + layout.Suffix); err != nil {
		t.Fatal(err)
	}
	return path
}

// Open writes the story and opens its trace until the test ends.
func (j *Job) Open(t testing.TB) *trace.Trace {
	t.Helper()
	opened, err := trace.Open(j.Write(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = opened.Close() })
	return opened
}

// Build returns the job as it is read from its trace.
func (j *Job) Build(t testing.TB) *trace.Job {
	t.Helper()
	opened := j.Open(t)
	if len(opened.Jobs) != 1 {
		t.Fatalf("the trace has %d jobs; warnings: %q", len(opened.Jobs), opened.Warnings)
	}
	return opened.Jobs[0]
}
