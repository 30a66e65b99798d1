package digest

import (
	"fmt"
	"time"

	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// Visitor hears of each selected rank in turn: its calls in order of their ends, then its Hole.
type Visitor interface {
	// Call gets a call that is valid until it returns.
	Call(c *Call)
	EndRank(r *trace.Rank, hole Hole)
}

// Hole is what the history lacks of a rank. It is zero if that is outside the selected time.
type Hole struct {
	Calls uint64
	Spans [][2]time.Duration
}

// Tally says what became of the selected calls.
type Tally struct {
	Single, Folded uint64
	// Unheld counts calls that are in the trace's totals and not in its history.
	Unheld uint64
}

// Replay visits every selected call, with Notes if it is kept or open.
func (j *Job) Replay(kept Kept, visitor Visitor) Tally {
	r := replay{Job: j, kept: kept, visitor: visitor, progress: meter{report: j.Progress, total: j.Events()}}
	for _, rank := range j.Ranks {
		r.rank(rank)
	}
	return r.tally
}

type replay struct {
	*Job
	kept     Kept
	visitor  Visitor
	progress meter
	tally    Tally
}

func (r *replay) rank(rank *trace.Rank) {
	var hole Hole
	var held uint64
	gapped := false // at any time, selected or not
	host, cursor, c := r.Job.Job.Host(rank.Rank), r.Job.Job.Events(rank.Rank), &Call{ID: ID{Rank: rank.Rank}}
	for batch := cursor.Next(); batch != nil; batch = cursor.Next() {
		if gap := batch.Gap; gap != nil {
			gapped = true
			r.addGap(&hole, r.Clocks.Since(host, gap.From), r.Clocks.Since(host, gap.To))
		}
		for _, e := range batch.Events {
			c.Call, c.Count, c.Enter, c.Exit = e.Call, e.Count, r.Clocks.Since(host, e.Enter), r.Clocks.Since(host, e.Exit)
			if held += e.Count; r.Overlaps(c.Enter, c.Exit) {
				c.Notes = r.kept[c.ID]
				r.visit(c)
			}
			c.ID.Index++
		}
		r.progress.add(len(batch.Events))
	}
	for _, open := range r.OpenCalls(rank) {
		r.visit(&open)
	}
	returned := CallsReturned(rank)
	if returned > held && !gapped { // the history ends before the state does
		r.addGap(&hole, c.Exit, max(c.Exit, r.Clocks.Since(host, rank.Progress)))
	}
	if returned > held && len(hole.Spans) > 0 {
		hole.Calls = returned - held
	}
	r.tally.Unheld += hole.Calls
	r.visitor.EndRank(rank, hole)
}

// CallsReturned counts a rank's calls that returned, whether or not its history holds them.
func CallsReturned(rank *trace.Rank) (calls uint64) {
	for _, total := range rank.Ledger.Totals {
		calls += total.Calls
	}
	return calls
}

// addGap joins gaps past the first few, so that a rank that often overflowed costs little.
func (r *replay) addGap(hole *Hole, from, to time.Duration) {
	const mostSpans = 16
	if !r.Overlaps(from, to) {
		return
	}
	if from, to = r.Clip(from, to); len(hole.Spans) < mostSpans {
		hole.Spans = append(hole.Spans, [2]time.Duration{from, to})
	} else {
		hole.Spans[mostSpans-1][1] = to
	}
}

func (r *replay) visit(c *Call) {
	if c.Notes != nil {
		r.tally.Single += c.Count
	} else {
		r.tally.Folded += c.Count
	}
	r.visitor.Call(c)
}

// Notices returns what the user must be told of an export's losses. Folded calls went into the
// format's own kind of summary.
func (t Tally) Notices(into string, network *Network) []string {
	var notices []string
	if t.Folded > 0 {
		notices = append(notices, fmt.Sprintf("%s of %s are folded into %s; the stuck, the slowest and those on the critical path are not. "+
			"To see more, narrow --ranks, --from and --to, or raise --max-spans",
			words.Number(t.Folded), words.Count(t.Single+t.Folded, "call"), into))
	}
	if t.Unheld > 0 {
		notices = append(notices, "the trace's history lacks "+words.Count(t.Unheld, "call")+"; the export marks where")
	}
	if network.Omitted > 0 {
		notices = append(notices, "left out "+words.Count(network.Omitted, "network event")+", the least telling first")
	}
	return append(notices, network.Warnings...)
}
