// Package model holds the facts about a job from which detectors reason, each computed once.
package model

import (
	"cmp"
	"slices"
	"time"

	"mpitrace/analyze/frames"
	"mpitrace/analyze/internal/model/history"
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/internal/model/rdmafault"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// Model is read-only once Build has returned it. Fields that report.Report has too mean the same.
type Model struct {
	Job       *trace.Job
	Program   string
	Frames    *frames.Index
	Processes []waitfor.Process // by rank

	Live, Stalled, KilledOnStall bool
	// Completed says that every rank in the trace came through MPI_Finalize.
	Completed bool
	// FirstEnded has the ranks that ended by themselves and too soon, the first first.
	FirstEnded []int32
	Stop       Stop
	StallAfter time.Duration
	Quiet      time.Duration // for which no call has returned and no payload has moved

	// Tied has the jobs that wait for each other with this one, across MPI_Comm_spawn. They lack history.
	Tied []*Model
	// sinceProgress is Quiet, whether or not some rank waits.
	sinceProgress time.Duration
	// ProgressSeen says that some rank lived to the end, on a host with recent news, to measure that by.
	ProgressSeen bool

	Ledgers  *ledger.Job
	Messages *ledger.Messages
	Orders   ledger.Orders
	Graph    *waitfor.Graph
	// Stuck has the threads that hang in calls that match, by rank. It is empty unless the job is Still.
	Stuck []StuckCall
	// Presumed is the same job with the Messages and Graph that follow if every doubt is settled for
	// the worse. It is nil unless the job is Still and the graph has doubts.
	Presumed *Model
	// Launch is nil unless the launcher, on LaunchHost, was seen not to get all ranks started.
	Launch     *trace.Launch
	LaunchHost string
	// Sampled is nil unless the job ran without mpitrace.
	Sampled *Sampled
	// Preflight is nil unless the hosts were only probed.
	Preflight *Preflight
	Network   *netmap.Map
	Fabric    *netmap.Fabric
	// Runners has the ranks that can compete for cores, by the kernel that they share.
	Runners [][]Runner

	Hosts       int
	Seconds     float64
	Calls, Lost uint64
	Functions   []report.Function
	Sources     report.Sources

	// History and Timeline are nil where only the state was read.
	History    *history.Result
	Timeline   *report.Timeline
	HistoryCut bool
	Held       []report.Span

	MissingRanks []int32
	// Lacks says how the trace falls short of what was recorded, and Problems what else is amiss with it.
	Lacks, Problems []string

	lossyRoutes, fullWindows []*netmap.Route
	localTCP                 *LocalTCP
	complaint                rdmafault.Complaint
	complaintLine            report.Quoted

	callFrames map[*trace.Signature]frames.Stack
	hidden     map[trace.CommID]bool // the duplicates that mpi4py made for itself
	clocks     map[*trace.Host]trace.WallClock
	outdated   map[*trace.Host]time.Duration // hosts whose state is older than that of the others
}

// Options says whether and how the history is read.
type Options struct {
	// ReadHistory is asked once the state has shown how the job fared.
	ReadHistory func(*Model) bool
	Progress    func(done, total int64)
	Code        report.CodeRules
	Tied        []*trace.Job
}

// Build returns the model of a job that has a host.
func Build(job *trace.Job, opts Options) *Model {
	m := &Model{Job: job, Live: job.Running, Completed: true, Network: netmap.New(job.Hosts), Fabric: netmap.NewFabric(job.Hosts)}
	m.Frames = frames.New(job, opts.Code)
	m.addCallFrames()
	m.findHiddenDuplicates()
	m.addProcesses()
	m.Completed = m.Completed || m.onlyStale()
	m.findOutdated()
	m.matchLedgers()
	m.findComplaint()
	m.findFirstEnded()
	m.measureStall()
	m.Graph = m.buildGraph(false)
	m.addTied(opts)
	m.findStuck()
	m.addTotals()
	m.addCoverage()
	m.addLaunch()
	m.addConnections()
	m.Runners = m.runnersByKernel()
	m.addPreflight()
	if m.addSampled(); m.Sampled != nil || m.Preflight != nil {
		return m
	}
	if opts.ReadHistory(m) {
		m.addTimeline(opts.Progress)
	}
	m.addPresumed()
	return m
}

func (m *Model) addProcesses() {
	m.Processes, m.clocks = make([]waitfor.Process, m.Job.Size), map[*trace.Host]trace.WallClock{}
	for _, h := range m.Job.Hosts {
		m.clocks[h] = h.WallClock()
		m.StallAfter = max(m.StallAfter, h.StallAfter)
		for _, r := range h.Ranks {
			m.Processes[r.Rank] = waitfor.Process{Rank: r, Host: h, Now: m.Job.StateTime(r)}
			m.Completed = m.Completed && r.Finalized
			m.Program = cmp.Or(m.Program, r.Name())
		}
	}
	m.StallAfter = cmp.Or(m.StallAfter, time.Minute)
}

func (m *Model) matchLedgers() {
	m.Ledgers = &ledger.Job{Ranks: make([]*trace.Rank, len(m.Processes)), Comm: m.Job.Comm}
	for rank, p := range m.Processes {
		if p.Rank != nil && !p.Moving && p.CountsSends() && m.current(p.Host) {
			m.Ledgers.Ranks[rank] = p.Rank
		}
	}
	m.Messages = ledger.MatchMessages(m.Ledgers)
	m.Orders = ledger.MatchCollectives(m.Ledgers)
}

func (m *Model) buildGraph(presume bool) *waitfor.Graph {
	return waitfor.Build(waitfor.Input{
		Job: m.Ledgers, Processes: m.Processes, Messages: m.Messages, Orders: m.Orders,
		Settle: m.Settle(), Quiet: m.Still(), Presume: presume,
	})
}

func (m *Model) addPresumed() {
	if !m.Still() || !m.Graph.Doubtful && m.DoubtedWait() == nil {
		return
	}
	presumed := *m
	presumed.Messages = m.Messages.WithDoubted(ledger.Unmatched)
	presumed.Graph, presumed.Stuck = presumed.buildGraph(true), nil
	m.Presumed = &presumed
}

// DoubtedWait returns a thread whose transfer the counts of messages fit with and without a partner, or nil.
func (m *Model) DoubtedWait() *waitfor.Wait {
	for i := range m.Graph.Waits {
		if w := &m.Graph.Waits[i]; slices.ContainsFunc(w.Needs, func(n waitfor.Need) bool { return n.Transfer != nil && n.Transfer.Doubted }) {
			return w
		}
	}
	return nil
}

// Stretch returns the time that figures from the history cover.
func (m *Model) Stretch() report.Stretch { return report.Stretch{Cut: m.HistoryCut, Held: m.Held} }

// wall returns a time of a rank on its host's wall clock, in nanoseconds since 1970.
func (m *Model) wall(rank int32, t trace.Time) int64 {
	return m.clocks[m.Processes[rank].Host].Nanos(t)
}
