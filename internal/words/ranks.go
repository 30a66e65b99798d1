package words

import (
	"fmt"
	"slices"
	"strings"
)

// Ranges returns "0-510,512-1023". The ranks may come in any order and repeat. A long list is cut
// short and ends in how many ranks it has, so that it fits a line at any size of job.
func Ranges(ranks []int32) string { return ranges(distinct(ranks)) }

// Ranks returns "rank 3", "ranks 0-2,5" or "no rank".
func Ranks(ranks []int32) string {
	ranks = distinct(ranks)
	if len(ranks) == 0 {
		return "no rank"
	}
	return Agree(len(ranks), "rank ", "ranks ") + ranges(ranks)
}

func distinct(ranks []int32) []int32 {
	return slices.Compact(slices.Sorted(slices.Values(ranks)))
}

func ranges(ranks []int32) string {
	const longest = 32
	var text strings.Builder
	for i := 0; i < len(ranks); i++ {
		if i > 0 {
			text.WriteByte(',')
		}
		if text.Len() > longest {
			return text.String() + "... (" + Number(len(ranks)) + " in all)"
		}
		first := i
		for i+1 < len(ranks) && ranks[i+1] == ranks[i]+1 {
			i++
		}
		fmt.Fprint(&text, ranks[first])
		if i > first {
			fmt.Fprint(&text, "-", ranks[i])
		}
	}
	return text.String()
}
