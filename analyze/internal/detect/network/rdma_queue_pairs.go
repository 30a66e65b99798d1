package network

import (
	"cmp"
	"slices"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/rdmafault"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// describePaths names the connections that leave the struck ports, or says why it can't.
func describePaths(m *model.Model, s *scene) (lines []report.Statement) {
	struck := s.struck()
	paths := slices.DeleteFunc(pathsOf(m, s.parties), func(p netmap.Path) bool { return !slices.Contains(struck, p.From.Port) })
	if len(paths) == 0 {
		return describeUnpaired(m, s)
	}
	if failed := slices.DeleteFunc(slices.Clone(paths), func(p netmap.Path) bool { return p.From.Pair.Failed == 0 }); len(failed) > 0 {
		paths = failed
	}
	for _, p := range paths[:min(len(paths), 2)] {
		lines = append(lines, report.Say("%s: %s, %s", p.Connection(), p.QueuePairs(), describePair(p.From)))
	}
	return lines
}

// describeUnpaired names a queue pair at each of the first ports, where their other ends are unknown.
func describeUnpaired(m *model.Model, s *scene) (lines []report.Statement) {
	ports, _ := s.ends(m)
	for _, port := range ports[:min(len(ports), 2)] {
		var telling *trace.QueuePair
		ranks, pairs := ranksAt(m, s.parties, []netmap.Port{port}), port.Host.Network.QueuePairs
		for i := range pairs {
			q := &pairs[i]
			if (q.Port == port.Name || q.Port == port.Adapter()) && slices.Contains(ranks, q.Rank) && interest(q) > interest(telling) {
				telling = q
			}
		}
		if telling != nil {
			lines = append(lines, report.Say("%s: %s queue pair %d on %s %s", report.Rank(telling.Rank), telling.Type, telling.Number, port.Name,
				describePair(netmap.PathEnd{Port: port, Pair: telling})))
		}
	}
	if len(lines) == 0 {
		return []report.Statement{report.Text("the queue pairs of these ranks are hidden; a port's counters include other jobs")}
	}
	return append(lines, report.Text("a port's counters include other jobs"))
}

// interest ranks a queue pair by what it says of a stall. Libraries make and close some only to probe an adapter.
func interest(q *trace.QueuePair) int {
	switch {
	case q == nil || netmap.MayBeLoop(q) || q.Closed && q.Failed == 0 && q.Last == q.First:
		return 0
	case !q.Connected():
		return 1
	case q.Remote == 0:
		return 2
	case q.Failed == 0:
		return 3
	}
	return 4
}

func describePair(end netmap.PathEnd) report.Statement {
	q := end.Pair
	switch {
	case q.Connected() && q.Remote == 0 && (q.State == "INIT" || q.State == "RESET"):
		return report.Say("is still %s: its connection was never set up", q.State)
	case q.Failed != 0:
		return report.Say("went into error %s ago", report.Duration(rdmafault.Ago(end.Port, q.Failed)))
	case !q.Connected():
		return report.Say("is %s, and no connection is seen beside it", q.State)
	}
	return report.Say("is %s, and has sent nothing new for %s", q.State, report.Duration(rdmafault.Ago(end.Port, cmp.Or(q.Spoke, q.First))))
}
