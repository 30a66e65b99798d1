package words

import (
	"fmt"
	"slices"
	"strings"
)

// Ranges returns "0-510,512-1023". The ranks may come in any order and repeat. A long list is cut
// short and ends in how many ranks it has, so that it fits a line at any size of job.
func Ranges(ranks []int32) string {
	ranks = distinct(ranks)
	text, whole := ranges(ranks)
	if !whole {
		text += " (" + Number(len(ranks)) + " in all)"
	}
	return text
}

// Ranks returns "rank 3", "ranks 0-2,5" "no rank", or cut short, "9,000 ranks (0-2,5,...)".
func Ranks(ranks []int32) string {
	ranks = distinct(ranks)
	if len(ranks) == 0 {
		return "no rank"
	}
	text, whole := ranges(ranks)
	if !whole {
		return Count(len(ranks), "rank") + " (" + text + ")"
	}
	return Agree(len(ranks), "rank ", "ranks ") + text
}

func distinct(ranks []int32) []int32 {
	return slices.Compact(slices.Sorted(slices.Values(ranks)))
}

func ranges(ranks []int32) (_ string, whole bool) {
	const longest = 24
	var text strings.Builder
	for i := 0; i < len(ranks); i++ {
		if i > 0 {
			text.WriteByte(',')
		}
		if text.Len() > longest && len(ranks)-i > 2 {
			return text.String() + "...", false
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
	return text.String(), true
}
