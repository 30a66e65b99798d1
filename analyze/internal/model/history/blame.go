package history

import (
	"time"

	"mpitrace/analyze/internal/threshold"
	"mpitrace/shim/calls"
)

// A wait is charged in two parts. Since the two ranks were last in step, the late one may have waited
// longer than the early one: so much of the wait is passed on to whatever it waited for, and at least
// the time for which both were waiting at once. The rest goes to the codes in which the late
// rank has spent longer than the early one since then (work.go).

// baseline is the waiting that two ranks had behind them when they were last in step.
type baseline struct{ at, mine, theirs int64 }

// wait is the latest arrival of a partner during the head.
type wait struct {
	from, until int64
	since       int64 // when the two were last in step
	peer        *rank
	stamp       stamp
	passedOn    int64 // how much longer the peer has waited since they were last in step
	kind        WaitKind
	idle        bool
	channel     *channel // of a late sender
	reverse     *baseline
	meeting     uint64 // that the head ends, or zero
	ofAll       bool   // that meeting is of all ranks
}

// mayBeFor spares most operations a look at their partner: it was there, and the head ended soon.
func (w *wait) mayBeFor(r *rank, partner *stamp) bool {
	const soon = 20_000
	return partner.at >= w.until || r.exit-w.until > soon
}

// consider offers the partner of a send or receive.
func (w *wait) consider(r, peer *rank, s *stamp, base *baseline, kind WaitKind, op *opPlan) {
	taken := w.offer(r, peer, s, base, kind)
	if taken && kind == LateSender {
		w.channel = op.channel
	}
	// Most libraries move a large message only while both sides are in a call. If the head ends soon
	// after the partner is back from long work, it waited for that.
	work := &peer.stretch
	if work.to > r.exit {
		work = &peer.earlier
	}
	if work.to > w.until && 4*(r.exit-work.to) < work.to-w.until && work.to <= r.exit && work.code%2 == 0 &&
		work.from <= w.until+(work.to-w.until)/4 && (op.Bytes > threshold.EagerMessage || op.traits&calls.Synchronous != 0) {
		back := stamp{at: work.to, waited: min(s.waited, peer.waited), code: work.code}
		taken = w.take(r, peer, &back, base, kind) || taken
		w.channel = nil
	}
	if taken {
		w.idle, w.reverse = op.wildcard, nil
		if c := op.channel; c != nil {
			if w.reverse = c.back; base == c.back {
				w.reverse = c.forth
			}
		}
	}
}

func (w *wait) offer(r, peer *rank, s *stamp, base *baseline, kind WaitKind) bool {
	// Where one call of the peer both sends and receives, it counts as a late sender.
	return (s.at > w.until || s.at == w.until && kind == LateSender && w.peer == peer) && w.take(r, peer, s, base, kind)
}

func (w *wait) take(r, peer *rank, s *stamp, base *baseline, kind WaitKind) bool {
	if s.at > r.exit || peer == r && !r.threaded {
		return false
	}
	mine, theirs := base.mine, base.theirs
	w.since = base.at
	if r.met.id != 0 && r.met.id == peer.met.id && r.met.at > base.at {
		mine, theirs, w.since = r.met.waited, peer.met.waited, r.met.at
	}
	w.until, w.peer, w.stamp, w.kind, w.channel = s.at, peer, *s, kind, nil
	w.passedOn = s.waited - theirs - (r.waited - mine)
	return true
}

func (w *wait) offerArrival(m *member, a *arrival) {
	r := m.rank
	if a.at <= w.until || a.at > r.exit || a.rank == r {
		return
	}
	w.until, w.peer, w.stamp, w.kind = a.at, a.rank, a.stamp, AtCollective
	w.idle, w.channel, w.reverse = false, nil, nil
	w.passedOn, w.since = a.sinceLast-(r.waited-m.base.mine), m.caughtUp
	if r.met.id != 0 && r.met.id == a.met.id && r.met.at > m.base.at {
		w.passedOn, w.since = a.waited-a.met.waited-(r.waited-r.met.waited), r.met.at
	}
}

// rebase notes that the head has brought its rank in step with the partners of an operation.
func (r *rank) rebase(t *transfer) {
	if t.member != nil {
		if t.op.Origin.Func.Info().Flow != calls.Neighbors {
			t.member.base = baseline{at: r.exit, mine: r.waited}
		}
	} else if t.matched {
		b := t.channel.forth
		b.at, b.mine, b.theirs = r.exit, r.waited, t.peerWaited
	}
}

// charge finds the causes of a wait, and returns how much of it was within the head. The rest was
// spent polling: it is passed on along chains of waits, and is in no total.
func (p *pass) charge(r *rank, w *wait) int64 {
	length, waiting := w.until-w.from, max(w.until-r.enter, 0)
	if p.survey != nil && len(r.ending) > 1 {
		p.surveyWait(r, w)
	}
	b := bill{pass: p, rank: r, counted: waiting > 0, idle: w.idle, aside: r.plan.thread != 0 && w.kind != AtCollective}
	if !p.Clocks.Exceeds(length, r.host, w.peer.host) {
		p.doubtful += waiting
		b.add(cause{rank: nobody}, length)
	} else {
		b.split(w, length)
	}
	if !r.helper {
		p.Waiting[w.kind] += waiting
		r.Spun += length - waiting
		r.LongestWait = max(r.LongestWait, length)
		r.recent.add(w.until, r.waited)
	}
	if w.reverse != nil {
		*w.reverse = baseline{r.exit, w.stamp.waited, r.waited}
	}
	return waiting
}

func (b *bill) split(w *wait, length int64) {
	r, peer := b.rank, w.peer
	if r.unseen += length; r.unseen > b.hopAfter && !r.helper {
		r.hopTo(peer, w.until)
	}
	w.since = max(w.since, r.work.met[0], b.heldSince(w.from))
	if startUp := min(r.lateStart(w), length); startUp > 0 {
		r.excused += startUp
		b.add(cause{rank: nobody}, startUp)
		length -= startUp
	}
	passedOn := w.passedOn
	if passedOn < length {
		passedOn = max(passedOn, w.stamp.waited-peer.recent.waitedBy(w.from))
	}
	var billed, turn int64
	if passedOn > 0 {
		billed, turn = peer.log.bill(b, w.stamp.waited, min(passedOn, length))
	}
	if length -= billed; length > 0 {
		b.splitByExcess(w, length, turn > length/2)
	}
}

// lateStart returns how much of a wait may be due to the peer's later return from MPI_Init.
func (r *rank) lateStart(w *wait) int64 {
	if r.StartUp == 0 || w.since > w.peer.ready {
		return w.peer.ready - w.from
	}
	return max(w.peer.ready-w.from, w.peer.ready-r.ready-r.excused)
}

// splitByExcess charges the peer's own part of a wait to its codes. With inTurn, the peer is late
// because it could not begin before the waiting rank had done its part, as in a sweep.
func (b *bill) splitByExcess(w *wait, length int64, inTurn bool) {
	own := b.excess.compare(b.rank, w, len(b.Codes))
	c := cause{rank: w.peer.Rank, code: w.stamp.code, serial: inTurn || w.kind != AtCollective && own < length/threshold.SerialWork}
	top, sum := b.excess.greatest()
	scale, rest := float64(length)/float64(max(sum, 1)), length
	if scale > 2 && length > 2*grain {
		scale = 1 // the logs lack most of it, so that goes to the code before the awaited call
	} else if sum > 0 {
		c.code, top[0].amount = top[0].code, 0
	}
	for _, t := range top {
		if t.amount > 0 {
			share := min(int64(scale*float64(t.amount)), rest)
			b.add(cause{c.rank, t.code, c.serial}, share)
			rest -= share
		}
	}
	b.add(c, rest)
}

// recentWaits has when the last waits of a rank ended, and its sum of waiting then. The latest is first.
type recentWaits [4]struct{ until, waited int64 }

func (l *recentWaits) add(until, waited int64) {
	l[3], l[2], l[1] = l[2], l[1], l[0]
	l[0].until, l[0].waited = until, waited
}

// waitedBy returns the sum of waiting at a moment, or more if that is too long ago.
func (l *recentWaits) waitedBy(at int64) int64 {
	for i := range len(l) - 1 {
		if waited := l[i].waited - max(l[i].until-at, 0); waited > l[i+1].waited {
			return waited
		}
	}
	return l[len(l)-1].waited
}

const nobody = -1

type cause struct {
	rank, code int32
	// serial says that the rank that waited for a message had next to no work of its own meanwhile,
	// or that the wait only follows from such a one.
	serial bool
}

// bill takes the shares of one wait.
type bill struct {
	*pass
	rank          *rank
	counted, idle bool
	// aside says that a later thread waited for a message, so that the first may have worked meanwhile.
	aside bool
}

func (b *bill) add(c cause, amount int64) {
	if amount <= 0 {
		return
	}
	if b.visit != nil && b.counted && c.rank != nobody {
		code := b.Codes[c.code]
		b.step.Charges = append(b.step.Charges, Charge{c.rank, code.Func, code.Site, code.Inside, time.Duration(amount)})
	}
	if b.rank.helper {
		return
	}
	b.rank.waited += amount
	b.rank.log.add(c, amount, b.rank.waited)
	if c.rank == nobody {
		if b.counted {
			b.Unblamed += amount
		}
		return
	}
	culprit := b.ranks[c.rank]
	if b.counted {
		addAt(&culprit.Caused, c.code, amount)
	}
	if b.counted && (b.idle || b.aside) {
		addAt(&culprit.Idled, c.code, amount)
	}
	if b.counted && c.serial && !b.idle && !b.aside {
		addAt(&culprit.Serial, c.code, amount)
	}
	if !b.idle && (b.aside || !b.counted) {
		addAt(&culprit.Inferred, c.code, amount)
	}
}

func addAt(sums *[]int64, code int32, amount int64) {
	if missing := int(code) + 1 - len(*sums); missing > 0 {
		*sums = append(*sums, make([]int64, missing)...)
	}
	(*sums)[code] += amount
}

const logLength = 16

// waitLog has the causes of all of a rank's waiting, laid end to end. Older entries are merged,
// and the greater cause of two stands for both.
type waitLog struct {
	n       int
	entries [logLength]logEntry
}

type logEntry struct {
	cause
	end    int64 // of the entry, as a sum of waiting
	weight int64 // how much of it has that cause
}

func (l *waitLog) add(c cause, amount, end int64) {
	if l.n > 0 && l.entries[l.n-1].cause == c {
		l.entries[l.n-1].end = end
		l.entries[l.n-1].weight += amount
		return
	}
	if l.n == logLength {
		const merged = logLength * 3 / 8
		for i := range merged {
			first, second := l.entries[2*i], l.entries[2*i+1]
			if first.cause == second.cause {
				second.weight += first.weight
			} else if first.weight > second.weight {
				second.cause, second.weight = first.cause, first.weight
			}
			l.entries[i] = second
		}
		l.n = merged + copy(l.entries[merged:], l.entries[2*merged:])
	}
	l.entries[l.n] = logEntry{c, end, amount}
	l.n++
}

// bill passes on the causes of the last amount of waiting before end, and returns how much that was.
// What the billed rank caused itself is left out, and turn is the serial part of that.
func (l *waitLog) bill(b *bill, end, amount int64) (billed, turn int64) {
	if l == &b.rank.log {
		return 0, 0
	}
	start, first := max(end-amount, 0), l.n
	for first > 0 && l.entries[first-1].end > start {
		first--
	}
	at := start
	for i := first; i < l.n && at < end; i++ {
		c, to := l.entries[i].cause, min(l.entries[i].end, end)
		if c.rank != b.rank.Rank {
			b.add(c, to-at)
			billed += to - at
		} else if c.serial {
			turn += to - at
		}
		at = to
	}
	return billed, turn
}
