package history

import "math"

// never is later than every moment.
const never = math.MaxInt64

// longAgo is earlier than every moment, and can be subtracted from any.
const longAgo = math.MinInt64 / 2

// tournament finds the least of many keys while the least is replaced again and again. It is a tree
// of losers, so a replacement makes one comparison a level, and no branch that a CPU would mispredict.
type tournament struct {
	entry
	losers []entry // node i has children 2i and 2i+1; player j is leaf len+j
}

type entry struct {
	key    int64
	winner int
}

func newTournament(keys []int64) *tournament {
	n := len(keys)
	if n == 0 {
		return &tournament{entry: entry{key: never}}
	}
	t := &tournament{losers: make([]entry, n)}
	winners := make([]entry, 2*n)
	for i, key := range keys {
		winners[n+i] = entry{key, i}
	}
	for i := n - 1; i > 0; i-- {
		winners[i], t.losers[i] = winners[2*i], winners[2*i+1]
		if t.losers[i].key < winners[i].key {
			winners[i], t.losers[i] = t.losers[i], winners[i]
		}
	}
	t.entry = winners[1]
	return t
}

// replace gives the winner a new key, and finds the next winner.
func (t *tournament) replace(key int64) {
	winner, losers := t.winner, t.losers
	for i := (len(losers) + winner) >> 1; i > 0; i >>= 1 {
		loser := &losers[i]
		// An equal key takes its turn, so that calls of no length do not run ahead of their partners.
		var swap int
		if loser.key <= key {
			swap = -1
		}
		keys, winners := (key^loser.key)&int64(swap), (winner^loser.winner)&swap
		key, loser.key = key^keys, loser.key^keys
		winner, loser.winner = winner^winners, loser.winner^winners
	}
	t.entry = entry{key, winner}
}
