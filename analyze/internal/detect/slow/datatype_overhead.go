package slow

import (
	"cmp"
	"fmt"
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/history"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

const (
	// Below this size class a call's time is latency, and says nothing about packing.
	packedSizeClass = 15
	// packingFactor is how much slower than contiguous data a type must be.
	packingFactor = 2.5
	// Rates are those of the quickest quarter of the calls. Where ranks lack cores, only the very
	// quickest are undisturbed, and any transfer in pieces crawls, also that of long blocks.
	undisturbed, undisturbedIfStarved = 0.25, 0.02
	longBlock                         = 4096
	// Where the run has nothing to compare with, blocks of at most smallBlock bytes are held against
	// the least that a core copies, that a host's memory carries, or that a cluster's network does,
	// in bytes per second.
	smallBlock                        = 1024
	coreRate, memoryRate, networkRate = 3e9, 30e9, 1e8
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
	starved := meanStarvation(m)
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
	if saved < realSeconds/5 || share < realShare/2 {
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
		words.Percent(share, 1), m.Stretch(), verb, m.CallAt(&trace.Signature{Func: worst.Func, Site: worst.Site}))
	if worst.twin == nil && worst.Calls < 3 {
		f.Severity = report.Note // one slow call can have any cause
	}
	f.Evidence = report.Texts(packingEvidence(m, worst))
	for _, p := range slow[1:min(len(slow), 3)] {
		f.Evidence = append(f.Evidence, report.Text("also "+rateOfCell(m, p.Cell, p.share)+" with "+p.Type.Constructor))
	}
	return []report.Finding{f}
}

// lostOverall takes the calls that the history lacks to have lost the same share of their time.
func lostOverall(m *model.Model, slow []packing) (lost float64) {
	for _, p := range slow {
		for _, s := range m.Timeline.Sites {
			if s.Call == p.Func.String() && s.Site == m.Site(p.Site).String() {
				lost += p.lost * s.Seconds / s.HeldSeconds
			}
		}
	}
	return lost
}

func judgePacking(m *model.Model, c *history.Cell, starved float64) packing {
	p := packing{Cell: c, share: undisturbed}
	info := c.Func.Info()
	if c.Type == nil || c.SizeClass < packedSizeClass || info.Class == calls.FileIO || onFile(m, c) {
		return p
	}
	block := history.BlockSize(c.Type)
	if starved >= competing {
		if p.share = undisturbedIfStarved; block >= longBlock {
			return p
		}
	}
	switch p.twin = contiguousTwin(m, c); {
	case p.twin != nil:
		p.reference = model.CellRate(p.twin, p.share)
	case block > smallBlock || c.Type.Blocks == 0:
		return p
	case m.Hosts == 1 && m.LocalTCP() == nil:
		p.reference = min(coreRate, memoryRate/float64(m.Job.Size)) * (1 - starved)
	case block <= smallBlock/16:
		p.reference, p.overNetwork = networkRate*(1-starved), true
	}
	if rate := model.CellRate(c, p.share); rate*packingFactor < p.reference {
		p.lost = model.InSeconds(c.Time-c.Waiting) * (1 - rate/p.reference)
	}
	return p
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

func rateOfCell(m *model.Model, c *history.Cell, share float64) string {
	return fmt.Sprintf("%s moves %s at %s", m.CallAt(&trace.Signature{Func: c.Func, Site: c.Site}),
		words.Size(c.Bytes/c.Calls), words.Rate(model.CellRate(c, share)))
}

func packingEvidence(m *model.Model, p packing) []string {
	shape := fmt.Sprintf("the type is %s: %s in an extent of %s", p.Type.Constructor, words.Size(p.Type.Size), words.Size(max(p.Type.Extent, 0)))
	if p.Type.Blocks > 0 {
		shape += fmt.Sprintf(", in %s of %s", words.Count(p.Type.Blocks, "block"), words.Size(history.BlockSize(p.Type)))
	}
	rate := fmt.Sprintf("%s (%s%s, with waiting taken out)", rateOfCell(m, p.Cell, p.share),
		words.Agree(p.Calls, "", "the quickest of "), words.Count(p.Calls, "call"))
	beside := "inferred: no like call of this run has contiguous data, which should move at " + words.Rate(p.reference) + " or more"
	if p.twin != nil {
		beside = fmt.Sprintf("with contiguous data, %s: %.1f times as fast", rateOfCell(m, p.twin, p.share), p.reference/model.CellRate(p.Cell, p.share))
	}
	return []string{rate, beside, shape}
}
