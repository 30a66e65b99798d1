package analyze

import (
	"cmp"
	"fmt"
	"slices"

	"mpitrace/analyze/internal/model/history"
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
}

// datatypeOverhead finds calls whose derived type moves far slower than contiguous data.
func datatypeOverhead(m *model) []Finding {
	var slow []packing
	var lost, run float64
	starved := m.meanStarvation()
	for _, c := range m.history.Cells {
		if p := m.judgePacking(c, starved); p.lost > 0 {
			slow, lost = append(slow, p), lost+p.lost
		}
	}
	for _, r := range m.report.Timeline.Ranks {
		run = max(run, r.Seconds)
	}
	if len(slow) == 0 {
		return nil
	}
	slices.SortStableFunc(slow, func(a, b packing) int { return cmp.Compare(b.lost, a.lost) })
	worst := slow[0]
	ranks := m.callersOf(worst.Cell)
	saved := lost / float64(max(len(ranks), 1))
	share := saved / run
	if m.report.HistoryCut {
		saved = m.lostOverall(slow) / float64(max(len(ranks), 1))
	}
	if saved < realSeconds/5 || share < realShare/2 {
		return nil
	}
	f := Finding{
		Kind: DatatypeOverhead, Severity: Warning, Call: worst.Func.String(), Site: m.site(worst.Site),
		Bytes: int64(worst.Bytes / worst.Calls), SecondsSaved: saved,
		Advice: []string{
			"Copy the data into a contiguous buffer with a loop of your own and send that, or lay it out in longer blocks.",
			"Libraries differ much in how they pack: try another, and run mpitrace compare on the two traces.",
		},
	}
	verb := "goes"
	if worst.twin == nil {
		verb = "probably goes"
	}
	f.Summary = fmt.Sprintf("about %s of %s %s to packing a derived datatype, in %s.",
		words.Percent(share, 1), m.report.Stretch(), verb, m.callAt(&trace.Signature{Func: worst.Func, Site: worst.Site}))
	if worst.twin == nil && worst.Calls < 3 {
		f.Severity = Note // one slow call can have any cause
	}
	f.Evidence = m.packingEvidence(worst)
	for _, p := range slow[1:min(len(slow), 3)] {
		f.Evidence = append(f.Evidence, "also "+m.rateOfCell(p.Cell, p.share)+" with "+p.Type.Constructor)
	}
	return []Finding{f}
}

// lostOverall takes the calls that the history lacks to have lost the same share of their time.
func (m *model) lostOverall(slow []packing) (lost float64) {
	for _, p := range slow {
		for _, s := range m.report.Timeline.Sites {
			if s.Call == p.Func.String() && s.Site == m.site(p.Site) {
				lost += p.lost * s.Seconds / s.HeldSeconds
			}
		}
	}
	return lost
}

func (m *model) judgePacking(c *history.Cell, starved float64) packing {
	p := packing{Cell: c, share: undisturbed}
	info := c.Func.Info()
	if c.Type == nil || c.SizeClass < packedSizeClass || info.Class == calls.FileIO || m.onFile(c) {
		return p
	}
	block := history.BlockSize(c.Type)
	if starved >= competing {
		if p.share = undisturbedIfStarved; block >= longBlock {
			return p
		}
	}
	switch p.twin = m.contiguousTwin(c); {
	case p.twin != nil:
		p.reference = cellRate(p.twin, p.share)
	case block > smallBlock || c.Type.Blocks == 0:
		return p
	case m.report.Hosts == 1 && m.found(SlowTransport) == nil:
		p.reference = min(coreRate, memoryRate/float64(m.job.Size)) * (1 - starved)
	case m.found(SlowLink) == nil && m.found(NetworkLoss) == nil && block <= smallBlock/16:
		p.reference = networkRate * (1 - starved)
	}
	if rate := cellRate(c, p.share); rate*packingFactor < p.reference {
		p.lost = inSeconds(c.Time-c.Waiting) * (1 - rate/p.reference)
	}
	return p
}

func (m *model) onFile(c *history.Cell) bool {
	comm := m.job.Comm(c.Comm)
	return comm != nil && comm.Kind == trace.File
}

// contiguousTwin returns the calls of the same function, communicator and about the same size whose
// data has no gaps, or nil. Calls from the same line are likeliest to have the same partners.
func (m *model) contiguousTwin(c *history.Cell) *history.Cell {
	if !wholeTransfer(c.Func) && c.Func.Info().Class != calls.WaitAll {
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
	for _, twin := range m.history.Cells {
		alike := twin.Type == nil && twin.Func == c.Func && twin.Comm == c.Comm &&
			twin.SizeClass >= c.SizeClass-1 && twin.SizeClass <= c.SizeClass+1
		// Other messages may go to a nearer peer.
		samePartners := m.report.Hosts == 1 || m.report.Hosts == m.job.Size || c.Func.Info().Class == calls.Collective
		if alike && samePartners && (best == nil || distance(twin) < distance(best)) {
			best = twin
		}
	}
	return best
}

// callersOf returns the ranks that made calls from the line of a cell.
func (m *model) callersOf(c *history.Cell) []int32 {
	var ranks []int32
	site := m.site(c.Site)
	for r := range m.job.Ranks {
		if slices.ContainsFunc(r.Ledger.Totals, func(t trace.Total) bool { return t.Func == c.Func && m.site(t.Site) == site }) {
			ranks = append(ranks, r.Rank)
		}
	}
	return ranks
}

func (m *model) rateOfCell(c *history.Cell, share float64) string {
	return fmt.Sprintf("%s moves %s at %s", m.callAt(&trace.Signature{Func: c.Func, Site: c.Site}),
		words.Size(c.Bytes/c.Calls), words.Rate(cellRate(c, share)))
}

func (m *model) packingEvidence(p packing) []string {
	shape := fmt.Sprintf("the type is %s: %s in an extent of %s", p.Type.Constructor, words.Size(p.Type.Size), words.Size(max(p.Type.Extent, 0)))
	if p.Type.Blocks > 0 {
		shape += fmt.Sprintf(", in %s of %s", words.Count(p.Type.Blocks, "block"), words.Size(history.BlockSize(p.Type)))
	}
	rate := fmt.Sprintf("%s (%s%s, with waiting taken out)", m.rateOfCell(p.Cell, p.share),
		words.Agree(p.Calls, "", "the quickest of "), words.Count(p.Calls, "call"))
	beside := "inferred: no like call of this run has contiguous data, which should move at " + words.Rate(p.reference) + " or more"
	if p.twin != nil {
		beside = fmt.Sprintf("with contiguous data, %s: %.1f times as fast", m.rateOfCell(p.twin, p.share), p.reference/cellRate(p.Cell, p.share))
	}
	return []string{rate, beside, shape}
}
