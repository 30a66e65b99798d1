package analyze

import (
	"cmp"
	"path"
	"time"

	"mpitrace/analyze/internal/model/history"
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/netmap"
	"mpitrace/trace"
)

// model is what detectors read. All of it but history comes from the state of the job.
type model struct {
	job  *trace.Job
	opts Options
	// report has Live, Stalled, the totals and the Sources by the time that detectors run.
	report   *Report
	findings []Finding // so far

	// completed says that every rank in the trace came through MPI_Finalize.
	completed bool
	// stuck has the threads that hang in calls that match, by rank. It is empty unless the job is
	// stalled, or was ended after nothing had moved for a while.
	stuck []stuckCall
	// ruledOut is where a detector that finds no cause for stuck says what it looked at, and what it
	// can't see. The lines become evidence of an unexplained stall.
	ruledOut []string
	// accounted marks the ranks that a finding blames, or that wait behind those.
	accounted []bool
	presuming bool // graph is for the moment one that drops its doubts

	processes []waitfor.Process // by rank
	clocks    map[*trace.Host]trace.WallClock
	outdated  map[*trace.Host]time.Duration // hosts whose state is older than that of the others
	leavers   []int32                       // ranks that ended by themselves and too soon, the first first
	threshold time.Duration                 // of a stall
	quiet     time.Duration                 // for which no call has returned and no payload has moved

	ledgers  *ledger.Job
	messages *ledger.Messages
	orders   ledger.Orders
	graph    *waitfor.Graph
	history  *history.Result // nil under Options.StateOnly
	network  *netmap.Map     // made on first use
}

func newModel(job *trace.Job, opts Options) *model {
	m := &model{job: job, opts: opts, clocks: map[*trace.Host]trace.WallClock{}, completed: true}
	m.report = &Report{Schema: Schema, Job: job.ID, Live: job.Running, Merged: job.Merged, Ranks: job.Size}
	m.processes, m.accounted = make([]waitfor.Process, job.Size), make([]bool, job.Size)
	for _, h := range job.Hosts {
		m.clocks[h] = h.WallClock()
		m.threshold = max(m.threshold, h.StallAfter)
		for _, r := range h.Ranks {
			m.processes[r.Rank] = waitfor.Process{Rank: r, Host: h, Now: stateTime(h, r)}
			m.completed = m.completed && r.Finalized
			m.report.Program = cmp.Or(m.report.Program, path.Base(r.Program))
		}
	}
	m.threshold = cmp.Or(m.threshold, time.Minute)
	m.findOutdated()
	m.matchLedgers()
	m.findLeavers()
	m.measureStall()
	m.graph = m.buildGraph(false)
	m.findStuck()
	return m
}

// stateTime returns the moment at which the state of a rank holds.
func stateTime(h *trace.Host, r *trace.Rank) trace.Time {
	if r.End != nil && !r.End.Later {
		return r.End.At
	}
	return h.At
}

func (m *model) matchLedgers() {
	m.ledgers = &ledger.Job{Ranks: make([]*trace.Rank, len(m.processes)), Comm: m.job.Comm}
	for rank, p := range m.processes {
		if p.Rank != nil && !p.Moving && p.CountsSends() && m.current(p.Host) {
			m.ledgers.Ranks[rank] = p.Rank
		}
	}
	m.messages = ledger.MatchMessages(m.ledgers)
	m.orders = ledger.MatchCollectives(m.ledgers)
}

func (m *model) buildGraph(presume bool) *waitfor.Graph {
	return waitfor.Build(waitfor.Input{
		Job: m.ledgers, Processes: m.processes, Messages: m.messages, Orders: m.orders,
		Settle: m.settle(), Quiet: m.still(), Presume: presume,
	})
}

// wall returns a time of a rank on its host's wall clock, in nanoseconds since 1970.
func (m *model) wall(rank int32, t trace.Time) int64 {
	return m.clocks[m.processes[rank].Host].Nanos(t)
}

// graveIfOver is the severity of a wait that may yet end: it is an error only once it never did.
func (m *model) graveIfOver() Severity {
	if m.report.Live || m.endUnknown() && !m.report.Stalled {
		return Warning
	}
	return Error
}
