package html

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"mpitrace/export/internal/digest"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

const (
	mostRows        = 16384
	mostPinned      = 5
	mostCells       = 600_000
	mostCellsPerRow = 16384
	rateSteps       = 2000
)

// timeline builds the Timeline of assets/data.js.
type timeline struct {
	From      time.Duration `json:"from"`
	To        time.Duration `json:"to"`
	Halt      time.Duration `json:"halt"`
	Pinned    []int         `json:"pinned"`
	Rows      []row         `json:"rows"`
	Kinds     []kind        `json:"kinds"`
	Sites     []string      `json:"sites"`
	Calls     []*call       `json:"calls"`
	CellFrom  time.Duration `json:"cellFrom"`
	CellWidth time.Duration `json:"cellWidth"`
	Marks     []mark        `json:"marks"`
	Rates     []rate        `json:"rates"`

	Legend   [categories]string `json:"-"` // the names of those that occur
	Folded   bool               `json:"-"` // some call is
	Stuck    bool               `json:"-"` // some call is
	Critical bool               `json:"-"` // some row is on the critical path

	job         *digest.Job
	ranksPerRow int
	done        int    // ranks
	cells       []cell // of the present row
	kinds       map[string]int
	sites       map[trace.SiteID]int
}

// The categories of calls, which style.css colours.
const (
	message = iota
	wait
	collective
	oneSidedOrFile
	other
	categories
)

var categoryNames = [categories]string{"send, receive", "wait, test, probe", "collective", "one-sided, file", "start-up and other"}

func categoryOf(f calls.Func) int {
	switch f.Info().Class {
	case calls.Send, calls.Recv, calls.Sendrecv, calls.MatchedRecv, calls.Start:
		return message
	case calls.WaitAll, calls.WaitAny, calls.Probe:
		return wait
	case calls.Collective, calls.GroupCollective:
		return collective
	case calls.OneSided, calls.Lock, calls.Unlock, calls.Flush, calls.FileIO,
		calls.WinPost, calls.WinStart, calls.WinComplete, calls.WinWait:
		return oneSidedOrFile
	}
	return other
}

// cell sums the folded calls in a span of a row.
type cell struct {
	calls uint64
	time  [categories]time.Duration
}

func newTimeline(job *digest.Job) *timeline {
	t := &timeline{
		From: job.Start, To: job.End, CellFrom: job.Start, Kinds: []kind{}, Calls: []*call{}, Marks: []mark{}, Rates: []rate{},
		Pinned: []int{}, job: job, ranksPerRow: (len(job.Ranks) + mostRows - 1) / mostRows,
		kinds: map[string]int{}, sites: map[trace.SiteID]int{},
	}
	// Cells end with the last call that returned, so that a long hang does not use them up.
	lastReturn := job.Start
	for ranks := range slices.Chunk(job.Ranks, t.ranksPerRow) {
		first := ranks[0].Rank
		r := row{First: first, Label: rankLabel(first, ranks[len(ranks)-1].Rank), Host: job.HostName(first), Start: job.End}
		for _, rank := range ranks {
			start, end := job.Life(rank)
			r.Start, r.End, r.Ending = min(r.Start, start), max(r.End, end), cmp.Or(r.Ending, digest.Ending(rank))
			r.Culprit = r.Culprit || job.Blames(rank.Rank)
			if absence := job.Absence(rank); absence != nil {
				r.Outside = &outside{absence.From, absence.Doing}
			}
			lastReturn = max(lastReturn, min(job.Since(rank.Rank, rank.Progress), job.End))
		}
		t.Rows = append(t.Rows, r)
	}
	t.Halt = lastReturn
	for _, rank := range job.Notable(mostPinned) {
		i, _ := t.rowOf(rank)
		t.Pinned = append(t.Pinned, i)
	}
	t.cells = make([]cell, min(mostCells/len(t.Rows), mostCellsPerRow))
	t.CellWidth = (lastReturn-job.Start)/time.Duration(len(t.cells)) + 1
	return t
}

// rowOf returns false for a rank that is not selected.
func (t *timeline) rowOf(rank int32) (int, bool) {
	i, selected := slices.BinarySearchFunc(t.job.Ranks, rank, func(r *trace.Rank, rank int32) int { return cmp.Compare(r.Rank, rank) })
	return i / t.ranksPerRow, selected
}

// Call implements digest.Visitor.
func (t *timeline) Call(c *digest.Call) {
	category := categoryOf(c.Func)
	t.Legend[category] = categoryNames[category]
	// In a row of several ranks, the open calls of the first stand for those of the rest.
	if c.Notes == nil {
		t.fold(c)
	} else if !c.Open || t.done%t.ranksPerRow == 0 || t.job.Blames(c.Rank) && len(t.job.Lead().Culprits) <= mostRows {
		t.Stuck = t.Stuck || c.Stuck || c.Result != 0
		t.Calls = append(t.Calls, &call{
			Row: t.done / t.ranksPerRow, Rank: c.Rank, Thread: c.Thread, Start: c.Enter, Length: c.Exit - c.Enter, Kind: t.kindOf(c),
			Facts: readable(c.Findings()), Bad: c.Stuck || c.Result != 0, Polls: c.Folded, id: c.ID, received: c.Received,
		})
	}
}

func (t *timeline) kindOf(c *digest.Call) int {
	if _, known := t.sites[c.Site]; !known {
		t.sites[c.Site], t.Sites = len(t.Sites), append(t.Sites, t.job.SiteName(c.Site))
	}
	facts := readable(t.job.Arguments(c.Call))
	key := fmt.Sprint(c.Func, c.Site, facts)
	if _, known := t.kinds[key]; !known {
		t.kinds[key] = len(t.Kinds)
		t.Kinds = append(t.Kinds, kind{c.Func.String(), categoryOf(c.Func), t.sites[c.Site], facts})
	}
	return t.kinds[key]
}

// readable spells facts out for people.
func readable(facts []digest.Fact) [][2]string {
	lines := make([][2]string, len(facts))
	for i, fact := range facts {
		name, isTime := strings.CutSuffix(fact.Name, "_ns")
		text := fmt.Sprint(fact.Value)
		switch n, isNumber := fact.Value.(int64); {
		case isTime:
			text = words.Duration(time.Duration(n))
		case strings.HasSuffix(name, "bytes"):
			name, text = strings.Replace(name, "bytes", "size", 1), words.Size(n)
		case isNumber && slices.Contains([]string{"peer", "recv_peer", "root", "waited_for"}, name):
			text = "rank " + text
		case fact.Value == true:
			text = "yes"
		case fact.Value == false:
			text = "no"
		}
		lines[i] = [2]string{strings.ReplaceAll(name, "_", " "), text}
	}
	return lines
}

func (t *timeline) fold(c *digest.Call) {
	from, to := t.job.Clip(c.Enter, c.Exit)
	i := min(max(int((from-t.CellFrom)/t.CellWidth), 0), len(t.cells)-1)
	t.cells[i].calls, t.Folded = t.cells[i].calls+c.Count, true
	for category := categoryOf(c.Func); !c.Folded && from < to && i < len(t.cells); i++ {
		end := min(to, t.CellFrom+time.Duration(i+1)*t.CellWidth)
		t.cells[i].time[category] += max(end-from, 0)
		from = end
	}
}

// EndRank implements digest.Visitor.
func (t *timeline) EndRank(_ *trace.Rank, hole digest.Hole) {
	r, ranks := &t.Rows[t.done/t.ranksPerRow], t.done%t.ranksPerRow+1
	if r.Gaps == nil {
		r.Gaps = hole.Spans
	}
	if t.done++; ranks < t.ranksPerRow && t.done < len(t.job.Ranks) {
		return
	}
	if !slices.ContainsFunc(t.cells, func(c cell) bool { return c.calls > 0 }) {
		return
	}
	for _, c := range t.cells {
		var spent time.Duration
		for _, d := range c.time {
			spent += d
		}
		percent := min(100, math.Round(100*spent.Seconds()/t.CellWidth.Seconds()/float64(ranks)))
		r.Cells = append(r.Cells, c.calls, uint64(percent), uint64(slices.Index(c.time[:], slices.Max(c.time[:]))))
	}
	clear(t.cells)
}

// finish adds what needs all calls to be there, and the network.
func (t *timeline) finish(network *digest.Network) {
	slices.SortStableFunc(t.Calls, func(a, b *call) int {
		return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Thread, b.Thread), cmp.Compare(a.Start, b.Start))
	})
	index := make(map[digest.ID]int, len(t.Calls))
	for i, c := range t.Calls {
		index[c.id] = i
	}
	for _, c := range t.Calls {
		for _, m := range c.received {
			if i, kept := index[digest.SenderOf(m)]; kept {
				c.Senders = append(c.Senders, i)
			}
		}
	}
	t.addCriticalPath()
	for _, e := range network.Events {
		t.Marks = append(t.Marks, mark{e.Moment, e.Title(), readable(e.Facts()), e.Gravity == digest.Fault})
	}
	t.addRates()
}

func (t *timeline) addCriticalPath() {
	for _, leg := range t.job.Report.Timeline.CriticalPath {
		if i, selected := t.rowOf(leg.Rank); selected {
			r := &t.Rows[i]
			r.Critical, t.Critical = append(r.Critical, [2]time.Duration{time.Duration(leg.From * 1e9), time.Duration(leg.To * 1e9)}), true
		}
	}
}

// addRates sums what all hosts sent, in steps of equal length.
func (t *timeline) addRates() {
	step := (t.To-t.From)/rateSteps + 1
	edge := func(i int) time.Duration { return t.From + time.Duration(i)*step }
	var sums [rateSteps]float64
	t.job.Rates(func(r digest.Rate) {
		for i := int(max(r.From-t.From, 0) / step); i < rateSteps && edge(i) < r.To; i++ {
			sums[i] += r.Sent * (min(r.To, edge(i+1)) - max(r.From, edge(i))).Seconds() / step.Seconds()
		}
	})
	for i, sum := range sums {
		if sum >= 1 {
			t.Rates = append(t.Rates, rate{edge(i), edge(i + 1), math.Round(sum)})
		}
	}
}
