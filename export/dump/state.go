package dump

import (
	"mpitrace/analyze/report"
	"mpitrace/export/internal/digest"
	"mpitrace/trace"
)

// state writes the snapshots. Their long lists become records of their own, and all else is printed
// as it is, so that a field added to the trace is not missed.
func (p *printer) state(job *digest.Job) {
	p.record("job", field("job", job.Job.ID).with("size", job.Job.Size).with("running", job.Job.Running).
		with("start", job.Wall(0).UTC()).with("missing_ranks", job.Report.MissingRanks))
	comms, sites := map[trace.CommID]bool{}, map[trace.SiteID]bool{}
	for _, h := range job.Hosts {
		rest, host := *h, field("host", h.Name)
		rest.Setups, rest.Ranks, rest.Comms, rest.Sites, rest.Network = nil, nil, nil, nil, nil
		if h.Profile != nil {
			rest.Profile = new(*h.Profile)
			rest.Profile.Stacks = nil
		}
		p.record("host", &rest, field("at_seconds", job.Clocks.Since(h, h.At).Seconds()))
		if h.Pulse != nil {
			p.record("pulse", h.Pulse)
		}
		for i := range h.Setups {
			p.record("setup", host.with("index", i), &h.Setups[i])
		}
		for _, comm := range h.Comms {
			if !comms[comm.ID] {
				comms[comm.ID] = true
				p.record("comm", comm)
			}
		}
		for _, site := range h.Sites {
			if !sites[site.ID] {
				sites[site.ID] = true
				p.record("site", site)
			}
		}
		if h.Network != nil {
			p.network(job, host, *h.Network)
		}
	}
	for _, r := range job.Ranks {
		if p.err == nil {
			p.rank(job, *r)
		}
	}
}

// probedHost writes what a preflight found on a host.
func (p *printer) probedHost(h *trace.Host) {
	rest, host, tests := *h, field("host", h.Name), []trace.PathTest(nil)
	if h.Probe != nil {
		rest.Probe = new(*h.Probe)
		tests, rest.Probe.Tests = h.Probe.Tests, nil
	}
	p.record("host", &rest)
	move(p, "path-test", host, &tests)
}

// move writes a record for each item of a list, and empties the list.
func move[T any](p *printer, kind string, owner fields, list *[]T) {
	for i := range *list {
		p.record(kind, owner, &(*list)[i])
	}
	*list = nil
}

func (p *printer) network(job *digest.Job, host fields, n trace.Network) {
	move(p, "nic", host, &n.NICs)
	move(p, "rdma-port", host, &n.Ports)
	for _, flow := range n.Flows {
		if flow.Rank < 0 || job.Source.Ranks.Has(flow.Rank) {
			p.record("flow", host, flow)
		}
	}
	for _, pair := range n.QueuePairs {
		if job.Source.Ranks.Has(pair.Rank) {
			p.record("queue-pair", host, pair)
		}
	}
	n.Flows, n.QueuePairs = nil, nil
	p.record("network", host, n)
}

func (p *printer) rank(job *digest.Job, r trace.Rank) {
	rest, rank := r, field("rank", r.Rank)
	rest.Threads, rest.Requests, rest.Process.Tasks, rest.Samples = nil, nil, nil, nil
	rest.Ledger.Totals, rest.Ledger.Traffic, rest.Ledger.Comms = nil, nil, nil
	p.record("rank", &rest, field("host", job.HostName(r.Rank)))
	move(p, "thread", rank, &r.Threads)
	move(p, "request", rank, &r.Requests)
	for _, task := range r.Process.Tasks {
		frames := []string{}
		for _, f := range job.Frames.OfStack(task.Stack) {
			if f.ID == 0 && task.LeftOut > 0 {
				frames = append(frames, report.FramesLeftOut(task.LeftOut))
			} else {
				frames = append(frames, digest.Text(f.String()))
			}
		}
		p.record("task", rank, task, field("frames", frames))
	}
	for _, total := range r.Ledger.Totals {
		p.record("total", rank, total, field("called_from", job.SiteName(total.Site)))
	}
	p.sampleSums(job, &r)
	move(p, "sent", rank, &r.Ledger.Traffic)
	move(p, "comm-use", rank, &r.Ledger.Comms)
	if spans, whole := job.Job.Spans(r.Rank); !whole {
		held := [][2]float64{}
		for _, span := range spans {
			held = append(held, [2]float64{job.Since(r.Rank, span.From).Seconds(), job.Since(r.Rank, span.To).Seconds()})
		}
		p.record("partial-history", rank.with("held", held))
	}
}
