package digest

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
)

// Sum adds up calls of one function that are not shown singly.
type Sum struct {
	Func         calls.Func
	Calls, Bytes uint64
	Time         time.Duration
	From, To     time.Duration
}

// Join adds another sum.
func (s *Sum) Join(other Sum) {
	if s.Calls == 0 {
		*s = other
		return
	}
	s.Calls, s.Bytes, s.Time = s.Calls+other.Calls, s.Bytes+other.Bytes, s.Time+other.Time
	s.From, s.To = min(s.From, other.From), max(s.To, other.To)
}

// Summary has a Sum for each function.
type Summary []Sum

// Add folds a call into the summary.
func (s *Summary) Add(j *Job, c *Call) {
	i := slices.IndexFunc(*s, func(sum Sum) bool { return sum.Func == c.Func })
	if i < 0 {
		i, *s = len(*s), append(*s, Sum{})
	}
	(*s)[i].Join(Sum{c.Func, c.Count, uint64(c.Moved()) * c.Count, j.Time(c), c.Enter, c.Exit})
}

// Sort puts the function that took the most time first.
func (s Summary) Sort() {
	slices.SortStableFunc(s, func(a, b Sum) int { return cmp.Compare(b.Time, a.Time) })
}

// Total joins the sums.
func (s Summary) Total() Sum {
	var total Sum
	for _, sum := range s {
		total.Join(sum)
	}
	return total
}

// Title returns "1,204 × MPI_Send", or "1,204 calls" of several functions.
func (s Summary) Title() string {
	if len(s) == 1 {
		return s.String()
	}
	return words.Count(s.Total().Calls, "call")
}

func (s Summary) String() string {
	items := make([]string, len(s))
	for i, sum := range s {
		items[i] = words.Number(sum.Calls) + " × " + sum.Func.String()
	}
	return strings.Join(items, ", ")
}

// Facts says what the summary holds.
func (s Summary) Facts() []Fact {
	total := s.Total()
	return []Fact{{"calls", int64(total.Calls)}, {"bytes", int64(total.Bytes)}, {"time_ns", int64(total.Time)}, {"holds", s.String()}}
}
