package history

import (
	"cmp"
	"slices"
)

// grain is the least work that gets an entry of its own. Briefer pieces are summed, and go to the
// code that fills the grain, which samples them by length.
const grain = 2000

// piece is the time that a rank spent in one code, spread over a span.
type piece struct {
	from, to, amount int64
	code             int32
}

// workLog has a rank's recent work, in order of its ends. Older pieces are merged by code.
type workLog struct {
	unlogged int64
	pieces   []piece
	limit    int
	// met has the ends of the last two meetings of all ranks, the latest first. No wait can be
	// for work before the earlier one.
	met [2]int64
}

func newWorkLog(ranks int) workLog {
	return workLog{limit: min(max(1<<20/max(ranks, 1), 16), 256), met: [2]int64{longAgo, longAgo}}
}

func (l *workLog) add(code int32, from, to int64) {
	if l.unlogged += to - from; l.unlogged >= grain {
		l.log(code, to)
	}
}

func (l *workLog) log(code int32, to int64) {
	if len(l.pieces) == cap(l.pieces) || len(l.pieces) == l.limit {
		l.makeRoom()
	}
	l.pieces = append(l.pieces, piece{to - l.unlogged, to, l.unlogged, code})
	l.unlogged = 0
}

func (l *workLog) makeRoom() {
	l.pieces = slices.DeleteFunc(l.pieces, func(p piece) bool { return p.to <= l.met[1] })
	if len(l.pieces) <= l.limit*3/4 {
		return
	}
	// Going backwards, each code stays where it last ended.
	half := len(l.pieces) / 2
	first := half
	for _, p := range slices.Backward(l.pieces[:half]) {
		if i := slices.IndexFunc(l.pieces[first:half], func(q piece) bool { return q.code == p.code }); i >= 0 {
			later := &l.pieces[first+i]
			later.from, later.amount = min(later.from, p.from), later.amount+p.amount
		} else {
			first--
			l.pieces[first] = p
		}
	}
	if older := l.pieces[first:half]; len(older) > half/2 {
		slices.SortStableFunc(older, func(a, b piece) int { return cmp.Compare(a.amount, b.amount) })
		first = half - half/2
		slices.SortStableFunc(l.pieces[first:half], func(a, b piece) int { return cmp.Compare(a.to, b.to) })
	}
	l.pieces = slices.Delete(l.pieces, 0, first)
}

// excess compares the work of a late rank with that of a rank that waits for it, code by code.
type excess struct {
	codes []codeTime
	slots []int32 // by code: its place in codes, if that holds the code
}

type codeTime struct {
	code   int32
	amount int64
}

// add enters a rank's work within a span, with a sign, and returns its sum.
func (e *excess) add(l *workLog, span Span, sign int64) (sum int64) {
	for i := len(l.pieces) - 1; i >= 0 && l.pieces[i].to > span.From; i-- {
		p := &l.pieces[i]
		amount := min(p.to, span.To) - max(p.from, span.From)
		if amount <= 0 {
			continue
		}
		if length := p.to - p.from; length != p.amount {
			amount = int64(float64(amount) * float64(p.amount) / float64(length))
		}
		slot := int(e.slots[p.code])
		if slot >= len(e.codes) || e.codes[slot].code != p.code {
			slot, e.slots[p.code] = len(e.codes), int32(len(e.codes))
			e.codes = append(e.codes, codeTime{code: p.code})
		}
		e.codes[slot].amount += sign * amount
		sum += amount
	}
	return sum
}

// compare finds in which codes the peer spent longer than r since they met, and returns r's own work.
func (e *excess) compare(r *rank, w *wait, codes int) (own int64) {
	if e.codes = e.codes[:0]; len(e.slots) < codes {
		e.slots = make([]int32, 2*codes)
	}
	since := min(w.since, w.from)
	e.add(&w.peer.work, Span{since, w.until}, 1)
	own = e.add(&r.work, Span{since, w.from}, -1)
	for _, lack := range e.codes {
		if -lack.amount > max((w.until-w.from)/8, grain) {
			e.offset(-lack.amount)
		}
	}
	return own
}

// offset sets work that only the waiting rank did against the excess that is most like it in length.
// The same work has two names where it ends in a send on one rank, and in a receive on another.
func (e *excess) offset(amount int64) {
	var nearest *codeTime
	distance := func(c *codeTime) int64 { return max(c.amount-amount, amount-c.amount) }
	for i := range e.codes {
		if c := &e.codes[i]; c.amount > 0 && (nearest == nil || distance(c) < distance(nearest)) {
			nearest = c
		}
	}
	if nearest != nil {
		nearest.amount = max(nearest.amount-amount, 0)
	}
}

// greatest returns the few codes with most excess, the greatest first, and their sum.
func (e *excess) greatest() (top [3]codeTime, sum int64) {
	for _, c := range e.codes {
		for i := range top {
			if c.amount > top[i].amount {
				c, top[i] = top[i], c
			}
		}
	}
	for i := range top {
		if top[i].amount < top[0].amount/16 {
			top[i].amount = 0
		}
		sum += top[i].amount
	}
	return top, sum
}
