package slow

import (
	"cmp"
	"math"
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/history"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// packing is calls with a derived type, and the rate that they could have had.
type packing struct {
	*history.Cell
	twin      *history.Cell // contiguous calls of the run, or nil
	share     float64       // of the calls, the quickest, that give a rate
	reference float64
	lost      float64 // seconds, over all ranks
	// overNetwork says that the reference is what a sound network carries.
	overNetwork bool
}

func init() {
	detect.Register(detect.Detector{
		Name: "type-packing", Doc: "a derived datatype moves far slower than contiguous data",
		Class: report.SlowProgram, Certainty: report.Inferred, NeedsHistory: true, Run: datatypeOverhead,
	})
}

// datatypeOverhead finds calls whose derived type moves far slower than contiguous data.
func datatypeOverhead(m *model.Model) []report.Finding {
	var slow []packing
	var lost, run float64
	starved := m.MeanStarvation()
	for _, c := range m.History.Cells {
		if p := judgePacking(m, c, starved); p.lost > 0 {
			slow, lost = append(slow, p), lost+p.lost
		}
	}
	for _, r := range m.Timeline.Ranks {
		run = max(run, r.Seconds)
	}
	if len(slow) == 0 {
		return nil
	}
	slices.SortStableFunc(slow, func(a, b packing) int { return cmp.Compare(b.lost, a.lost) })
	worst := slow[0]
	ranks := callersOf(m, worst.Cell)
	saved := lost / float64(max(len(ranks), 1))
	share := saved / run
	if m.HistoryCut {
		saved = lostOverall(m, slow) / float64(max(len(ranks), 1))
	}
	if !threshold.WorthWarning(saved, saved/share, threshold.CallTimes) { // as if the whole run were like its history
		return nil
	}
	f := report.Finding{
		Kind: report.DatatypeOverhead, Severity: report.Warning, Call: worst.Func.String(), Site: m.Site(worst.Site).String(),
		Bytes: int64(worst.Bytes / worst.Calls), SecondsSaved: saved,
		Advice: []report.Statement{
			report.Text("Copy the data into a contiguous buffer with a loop of your own and send that, or lay it out in longer blocks."),
			report.Text("Libraries differ much in how they pack: try another, and run mpitrace compare on the two traces."),
		},
	}
	if worst.overNetwork {
		f.YieldsTo = []report.Kind{report.SlowLink, report.NetworkLoss}
	}
	verb := "goes"
	if worst.twin == nil {
		verb = "probably goes"
	}
	f.Summary = report.Say("about %s of %s %s to packing a derived datatype, in %s.",
		report.Share{Part: share, Whole: 1}, m.Stretch(), verb, m.CallAt(&trace.Signature{Func: worst.Func, Site: worst.Site}))
	if worst.twin == nil && worst.Calls < threshold.RepeatedCalls {
		f.Severity = report.Note // one slow call can have any cause
	}
	f.Evidence = packingEvidence(m, worst)
	for _, p := range slow[1:min(len(slow), 3)] {
		f.Evidence = append(f.Evidence, report.Say("also %s with %s", rateOfCell(m, p.Cell, p.share), p.Type.Constructor))
	}
	return []report.Finding{f}
}

// lostOverall takes the calls that the history lacks to have lost the same share of their time.
func lostOverall(m *model.Model, slow []packing) (lost float64) {
	for _, p := range slow {
		for _, s := range m.Timeline.Sites {
			if s.Call == p.Func.String() && s.Site == m.Site(p.Site).String() {
				lost += p.lost * (s.Seconds - s.OpenSeconds) / s.HeldSeconds
			}
		}
	}
	return lost
}

func judgePacking(m *model.Model, c *history.Cell, starved float64) packing {
	p := packing{Cell: c, share: threshold.QuickestShare}
	info := c.Func.Info()
	if c.Type == nil || c.SizeClass < threshold.PackedSizeClass || info.Class == calls.FileIO || onFile(m, c) {
		return p
	}
	block := history.BlockSize(c.Type)
	if starved >= threshold.CompetingShare {
		if p.share = threshold.QuickestShareIfStarved; block >= threshold.LongBlock {
			return p
		}
	}
	switch p.twin = contiguousTwin(m, c); {
	case p.twin != nil:
		p.reference = model.CellRate(p.twin, p.share)
	case block > threshold.ShortBlock || c.Type.Blocks == 0:
		return p
	case m.Hosts == 1 && m.LocalTCP() == nil:
		p.reference = min(min(threshold.CoreRate, threshold.MemoryRate/float64(m.Job.Size))*(1-starved), contiguousRate(m, c, p.share))
	case block <= threshold.ShortBlockOnNetwork:
		p.reference, p.overNetwork = min(linkShare(m)*(1-starved), contiguousRate(m, c, p.share)), true
	}
	if rate := model.CellRate(c, p.share); rate*threshold.PackingFactor < p.reference {
		p.lost = model.InSeconds(c.Time-c.Waiting) * (1 - rate/p.reference)
	}
	return p
}

// contiguousRate returns the best rate that the run shows for contiguous data, in repeated calls of
// the same class and of about that size or more. It is infinite where there are none.
func contiguousRate(m *model.Model, c *history.Cell, share float64) float64 {
	var best float64
	for _, other := range m.History.Cells {
		if other.Type == nil && model.WholeTransfer(other.Func) && other.Func.Info().Class == c.Func.Info().Class &&
			other.SizeClass >= c.SizeClass-1 && other.Calls >= threshold.RepeatedCalls {
			best = max(best, model.CellRate(other, share))
		}
	}
	return cmp.Or(best, math.Inf(1))
}

// linkShare returns the rate that each rank can count on when all ranks of a host send at once
// through its fastest link.
func linkShare(m *model.Model) float64 {
	rate := threshold.NetworkRate
	for _, h := range m.Job.Hosts {
		if h.Network == nil || m.Hosts == 1 {
			continue
		}
		var mbps int64
		for i := range h.Network.NICs {
			mbps = max(mbps, h.Network.NICs[i].Mbps)
		}
		for i := range h.Network.Ports {
			mbps = max(mbps, h.Network.Ports[i].Mbps)
		}
		if mbps > 0 {
			rate = min(rate, float64(mbps)*1e6/8/float64(max(len(h.Ranks), 1)))
		}
	}
	return rate
}

func onFile(m *model.Model, c *history.Cell) bool {
	comm := m.Job.Comm(c.Comm)
	return comm != nil && comm.Kind == trace.File
}

// contiguousTwin returns the calls of the same function, communicator and about the same size whose
// data has no gaps, or nil. Calls from the same line are likeliest to have the same partners.
func contiguousTwin(m *model.Model, c *history.Cell) *history.Cell {
	if !model.WholeTransfer(c.Func) && c.Func.Info().Class != calls.WaitAll {
		return nil // it only begins the transfer, which takes no time without packing
	}
	distance := func(twin *history.Cell) int {
		d := max(twin.SizeClass-c.SizeClass, c.SizeClass-twin.SizeClass)
		if twin.Site != c.Site {
			d += 2
		}
		return d
	}
	var best *history.Cell
	for _, twin := range m.History.Cells {
		alike := twin.Type == nil && twin.Func == c.Func && twin.Comm == c.Comm &&
			twin.SizeClass >= c.SizeClass-1 && twin.SizeClass <= c.SizeClass+1
		// Other messages may go to a nearer peer.
		samePartners := m.Hosts == 1 || m.Hosts == m.Job.Size || c.Func.Info().Class == calls.Collective
		if alike && samePartners && (best == nil || distance(twin) < distance(best)) {
			best = twin
		}
	}
	return best
}

// callersOf returns the ranks that made calls from the line of a cell.
func callersOf(m *model.Model, c *history.Cell) []int32 {
	var ranks []int32
	site := m.Site(c.Site).String()
	for r := range m.Job.Ranks {
		if slices.ContainsFunc(r.Ledger.Totals, func(t trace.Total) bool { return t.Func == c.Func && m.Site(t.Site).String() == site }) {
			ranks = append(ranks, r.Rank)
		}
	}
	return ranks
}

func rateOfCell(m *model.Model, c *history.Cell, share float64) report.Statement {
	return report.Say("%s moves %s at %s", m.CallAt(&trace.Signature{Func: c.Func, Site: c.Site}),
		report.Bytes(c.Bytes/c.Calls), report.Rate(model.CellRate(c, share)))
}

func packingEvidence(m *model.Model, p packing) []report.Statement {
	shape := report.Say("the type is %s: %s in an extent of %s", p.Type.Constructor, report.Bytes(p.Type.Size), report.Bytes(max(p.Type.Extent, 0)))
	if p.Type.Blocks > 0 {
		shape = report.Say("%s, in %s of %s", shape, report.Count(p.Type.Blocks, "block"), report.Bytes(history.BlockSize(p.Type)))
	}
	rate := report.Say("%s (%s%s, with waiting taken out)", rateOfCell(m, p.Cell, p.share),
		words.Agree(p.Calls, "", "the quickest of "), report.Count(p.Calls, "call"))
	beside := report.Say("inferred: no like call of this run has contiguous data, which should move at %s or more", report.Rate(p.reference))
	if p.twin != nil {
		beside = report.Say("with contiguous data, %s: %s as fast", rateOfCell(m, p.twin, p.share), report.Factor(p.reference/model.CellRate(p.Cell, p.share)))
	}
	return []report.Statement{rate, beside, shape}
}
