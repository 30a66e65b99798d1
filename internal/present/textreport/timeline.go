package textreport

import (
	"cmp"
	"fmt"
	"slices"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/term"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
)

const (
	mostTimeRows = 8
	// A row is worth its line from this share of its table on.
	leastShare = 0.005
)

// timeline says where the time went. Of a job that hung or died at once there is nothing to say.
func (p *page) timeline(r *report.Report) {
	t := r.Timeline
	if t == nil || t.Seconds == 0 || r.Outcome != report.Completed && t.Seconds < float64(len(t.Ranks)) {
		return
	}
	p.timeSplit(r)
	p.siteTimes(r)
	p.libraryCalls(r)
	p.causesOfWaiting(t, Within(r))
	p.rankTimes(t, Within(r))
	p.bandwidths(t, Within(r))
	p.traffic(t.Traffic, r.Ranks)
}

// Within ends the title of figures from a history that is cut, and is empty if that is whole.
func Within(r *report.Report) string {
	if !r.HistoryCut {
		return ""
	}
	return ", in " + r.Stretch()
}

func (p *page) timeSplit(r *report.Report) {
	t, title := r.Timeline, "Where the time went after MPI_Init, summed over all ranks"
	switch {
	case r.HistoryCut:
		title += Within(r)
	case r.Outcome != report.Completed:
		title += ", without the calls that are still open"
	}
	p.heading(title)
	rows := [][]string{{"", "time", "share"}}
	for _, part := range []struct {
		name    string
		seconds float64
	}{
		{"outside MPI", t.Seconds - t.MPISeconds - t.PollingSeconds},
		{"polling, and any work between polls", t.PollingSeconds},
		{"waiting at a collective", t.Waiting.Collective},
		{"waiting for a late sender", t.Waiting.LateSender},
		{"waiting for a late receiver", t.Waiting.LateReceiver},
		{"transfer, and other work of the library", t.MPISeconds - t.Waiting.Seconds},
	} {
		if part.seconds > leastShare*t.Seconds/5 {
			rows = append(rows, []string{part.name, words.Seconds(part.seconds), words.Percent(part.seconds, t.Seconds)})
		}
	}
	p.table("lrr", rows)
	if len(t.Ranks) > 1 {
		p.labelled(term.Plain, "  Critical path: ", criticalRanks(t))
	}
	if t.HelperSeconds > 0 {
		p.labelled(term.Plain, "  Threads: ", "this is the main thread of each rank; others spent "+words.Seconds(t.HelperSeconds)+" more in MPI")
	}
	switch {
	case t.ClockError < 0:
		p.labelled(term.Plain, "  Clocks: ", "no calls tie some hosts to the others, so waits between those are blamed on no one")
	case t.ClockError > 0:
		p.labelled(term.Plain, "  Clocks: ", "the hosts agree to within "+words.Seconds(t.ClockError))
	}
}

// criticalRanks returns "82% on rank 1, 11% on rank 0 and 7% on 5 other ranks".
func criticalRanks(t *report.Timeline) string {
	const most = 3
	ranks := slices.DeleteFunc(slices.Clone(t.Ranks), func(r report.RankTime) bool { return r.Critical <= 0 })
	shown, whole := greatest(ranks, most, func(r report.RankTime) float64 { return r.Critical })
	var parts []string
	rest := whole
	for _, r := range shown {
		parts, rest = append(parts, fmt.Sprintf("%s on rank %d", words.Percent(r.Critical, whole), r.Rank)), rest-r.Critical
	}
	if rest > leastShare*whole {
		parts = append(parts, words.Percent(rest, whole)+" on "+words.Count(len(ranks)-len(shown), "other rank"))
	}
	return words.List(parts)
}

// greatest returns the few rows that matter most, the greatest first, and the weight of all.
func greatest[T any](rows []T, most int, weight func(T) float64) (shown []T, whole float64) {
	for _, row := range rows {
		whole += weight(row)
	}
	shown = slices.DeleteFunc(slices.Clone(rows), func(row T) bool { return weight(row) <= leastShare*whole/float64(max(1, len(rows)/100)) })
	slices.SortStableFunc(shown, func(a, b T) int { return cmp.Compare(weight(b), weight(a)) })
	return shown[:min(len(shown), most)], whole
}

// section adds a table, unless it has only its header.
func (p *page) section(title, align string, rows [][]string) {
	if len(rows) > 1 {
		p.heading(title)
		p.table(align, rows)
	}
}

func (p *page) siteTimes(r *report.Report) {
	sites := slices.DeleteFunc(slices.Clone(r.Timeline.Sites), func(s report.SiteTime) bool {
		return calls.Lookup(s.Call).Info().Class == calls.Init
	})
	sites, _ = greatest(sites, mostTimeRows, func(s report.SiteTime) float64 { return s.Seconds })
	rows := [][]string{{"time", "waiting", "calls", "bytes", "call"}}
	for _, s := range sites {
		waiting := words.Seconds(s.Waiting)
		switch {
		case s.HeldSeconds == 0 && r.HistoryCut:
			waiting = "?"
		case r.HistoryCut:
			waiting = words.Percent(s.Waiting, s.HeldSeconds)
		}
		rows = append(rows, []string{
			words.Seconds(s.Seconds), waiting, words.Number(s.Calls), words.Size(s.Bytes),
			report.Cause{Call: s.Call, Site: s.Site, Inside: true}.Code(),
		})
	}
	title := "Call sites with the most time"
	if r.HistoryCut {
		title += "; waiting is its share of their time in " + r.Stretch()
	}
	if slices.ContainsFunc(sites, func(s report.SiteTime) bool { return s.OpenSeconds > 0 }) {
		title += "; open calls count in time, and not in waiting"
	}
	p.section(title, "rrrrl", rows)
}

func (p *page) causesOfWaiting(t *report.Timeline, within string) {
	const most = 5
	if t.Waiting.Seconds < 2*leastShare*t.Seconds {
		return
	}
	codes, _ := greatest(t.Codes, most, func(c report.CodeTime) float64 { return c.Total })
	rows := [][]string{{"waiting", "share", "caused by", "where"}}
	add := func(seconds float64, who, what string) {
		if seconds > leastShare*t.Waiting.Seconds {
			rows = append(rows, []string{words.Seconds(seconds), words.Percent(seconds, t.Waiting.Seconds), who, what})
		}
	}
	for _, c := range codes {
		who := fmt.Sprint("rank ", c.Rank)
		switch {
		case c.Seconds < c.Total/10:
			who = words.Count(c.Ranks, "rank")
		case c.Seconds < (1-leastShare)*c.Total:
			who += fmt.Sprintf(" (%s) and %s more", words.Percent(c.Seconds, c.Total), words.Number(c.Ranks-1))
		}
		add(c.Total, who, c.Name())
	}
	add(t.Waiting.Unblamed, "no one", "start-up, or less than the error of the clocks")
	p.section("What the waiting was for"+within, "rrll", rows)
}

// rankTimes gives all ranks of a small job, and of a large one the extremes and the median.
func (p *page) rankTimes(t *report.Timeline, within string) {
	title, ranks := "Ranks", t.Ranks
	if n := len(ranks); n > mostTimeRows {
		ranks = slices.SortedStableFunc(slices.Values(ranks), func(a, b report.RankTime) int {
			return cmp.Compare(b.Caused-b.Waiting, a.Caused-a.Waiting)
		})
		title, ranks = "Ranks: the four that delay others most, the median, and the two that wait most", append(ranks[:4:4], ranks[n/2], ranks[n-2], ranks[n-1])
	}
	rows := [][]string{{"rank", "outside MPI", "waiting", "transfer", "made others wait"}}
	if t.PollingSeconds > leastShare*t.Seconds {
		rows[0][1] += " or polling"
	}
	for _, r := range ranks {
		rows = append(rows, []string{
			fmt.Sprint(r.Rank), words.Seconds(r.Seconds - r.MPISeconds), words.Seconds(r.Waiting),
			words.Seconds(r.MPISeconds - r.Waiting), words.Seconds(r.Caused),
		})
	}
	if len(ranks) > 1 {
		p.section(title+within, "rrrrr", rows)
	}
}
