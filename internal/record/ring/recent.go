package ring

import "hash/maphash"

// recent finds values by the hash of the words that they were made from. It is emptied when it is
// full, which bounds the agent's memory whatever the program does.
type recent[T any] struct {
	byHash map[uint64]*T
	words  int
}

const maxRecentWords = 8 << 10

var hashSeed = maphash.MakeSeed()

func hashWords(words []uint64) uint64 { return maphash.Bytes(hashSeed, wordsAsText(words)) }

func (r *recent[T]) add(hash uint64, value *T, words int) {
	if r.byHash == nil {
		r.byHash = map[uint64]*T{}
	}
	if r.words += words; r.words > maxRecentWords {
		clear(r.byHash)
		r.words = words
	}
	r.byHash[hash] = value
}
