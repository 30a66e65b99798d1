package analyze

import (
	"cmp"
	"fmt"
	"slices"

	"mpitrace/analyze/internal/history"
	"mpitrace/internal/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

const (
	// Below this size class a call's time is latency, and says nothing about packing.
	packedSizeClass = 15
	// packingFactor is how much slower than contiguous data a type must be.
	packingFactor = 2.5
	// Rates are those of the quickest quarter of the calls, which a busy host disturbs least.
	undisturbed = 0.25
	// Where the run has nothing to compare with, blocks of at most smallBlock bytes are held against
	// the least that a host copies, or that a cluster's network carries, in bytes per second.
	smallBlock              = 1024
	memoryRate, networkRate = 2e9, 1e8
)

// packing is calls with a derived type, and the rate that they could have had.
type packing struct {
	*history.Cell
	twin      *history.Cell // contiguous calls of the run, or nil
	reference float64
	lost      float64 // seconds, over all ranks
}

// datatypeOverhead finds calls whose derived type moves far slower than contiguous data.
func datatypeOverhead(m *model) []Finding {
	var slow []packing
	var lost, run float64
	for _, c := range m.history.Cells {
		if p := m.judgePacking(c); p.lost > 0 {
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
	if saved < max(realSeconds/5, realShare*run/2) {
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
	f.Summary = fmt.Sprintf("time goes to packing the derived datatype of %s.", m.callAt(&trace.Signature{Func: worst.Func, Site: worst.Site}))
	if worst.twin == nil && worst.Calls < 3 {
		f.Severity = Note // one slow call can have any cause
	}
	f.Evidence = m.packingEvidence(worst)
	for _, p := range slow[1:min(len(slow), 3)] {
		f.Evidence = append(f.Evidence, "also "+m.rateOfCell(p.Cell)+" with "+p.Type.Constructor)
	}
	return []Finding{f}
}

func (m *model) judgePacking(c *history.Cell) packing {
	p := packing{Cell: c}
	info := c.Func.Info()
	if c.Type == nil || c.SizeClass < packedSizeClass || info.Class == calls.FileIO || m.onFile(c) {
		return p
	}
	switch p.twin = m.contiguousTwin(c); {
	case p.twin != nil:
		p.reference = cellRate(p.twin, undisturbed)
	case history.BlockSize(c.Type) > smallBlock || c.Type.Blocks == 0:
		return p
	case m.report.Hosts == 1:
		p.reference = memoryRate
	case m.found(SlowLink) == nil && m.found(NetworkLoss) == nil && history.BlockSize(c.Type) <= smallBlock/16:
		p.reference = networkRate
	}
	if rate := cellRate(c, undisturbed); rate*packingFactor < p.reference {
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

func (m *model) rateOfCell(c *history.Cell) string {
	return fmt.Sprintf("%s moves %s at %s", m.callAt(&trace.Signature{Func: c.Func, Site: c.Site}),
		words.Size(c.Bytes/c.Calls), words.Rate(cellRate(c, undisturbed)))
}

func (m *model) packingEvidence(p packing) []string {
	shape := fmt.Sprintf("the type is %s: %s in an extent of %s", p.Type.Constructor, words.Size(p.Type.Size), words.Size(max(p.Type.Extent, 0)))
	if p.Type.Blocks > 0 {
		shape += fmt.Sprintf(", in %s of %s", words.Count(p.Type.Blocks, "block"), words.Size(history.BlockSize(p.Type)))
	}
	rate := fmt.Sprintf("%s (%s, waiting taken out)", m.rateOfCell(p.Cell), words.Count(p.Calls, "call"))
	beside := fmt.Sprintf("the run has no like call with contiguous data; inferred from the short blocks, and from %s as the least to expect",
		words.Rate(p.reference))
	if p.twin != nil {
		beside = fmt.Sprintf("with contiguous data %s, %.1f times as fast", m.rateOfCell(p.twin), p.reference/cellRate(p.Cell, undisturbed))
	}
	return []string{rate, beside, shape}
}
