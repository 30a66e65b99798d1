// Package export says what is to be exported. Each of its subpackages writes one format.
package export

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// Source is an analysed job, and the part of it that the user wants.
type Source struct {
	Job    *trace.Job
	Report *report.Report
	Selection
	// Budget bounds the spans of a format that folds calls. Zero means the format's default.
	Budget int
	// Progress, unless nil, hears how far the reading of the history has come.
	Progress func(done, total int64)
}

// Selection picks ranks and a span of time. The zero Selection picks everything.
type Selection struct {
	Ranks Ranks
	// From and To count from the job's first MPI call. A To of zero means the end.
	From, To time.Duration
}

// Timed reports whether the selection leaves out some span of time.
func (s Selection) Timed() bool { return s.From > 0 || s.To > 0 }

// Overlaps reports whether any of a span of time is selected.
func (s Selection) Overlaps(from, to time.Duration) bool {
	return (s.From == 0 || to >= s.From) && (s.To == 0 || from <= s.To)
}

// Clip returns the selected part of a span of time that Overlaps.
func (s Selection) Clip(from, to time.Duration) (time.Duration, time.Duration) {
	if s.From > 0 {
		from = max(from, s.From)
	}
	if s.To > 0 {
		to = min(to, s.To)
	}
	return from, max(from, to)
}

// String describes the selection, and is empty if that is everything.
func (s Selection) String() string {
	var parts []string
	if len(s.Ranks) > 0 {
		parts = append(parts, "ranks "+s.Ranks.String())
	}
	if s.From > 0 {
		parts = append(parts, "from "+s.From.String())
	}
	if s.To > 0 {
		parts = append(parts, "to "+s.To.String())
	}
	return strings.Join(parts, " ")
}

// Ranks is a set of ranks, as the first and last of each range. An empty set stands for all ranks.
// It is a flag's value.
type Ranks [][2]int32

// Has reports whether a rank is in the set.
func (r Ranks) Has(rank int32) bool {
	return len(r) == 0 || slices.ContainsFunc(r, func(span [2]int32) bool { return span[0] <= rank && rank <= span[1] })
}

// Set adds the ranks of a list such as "0-3,8".
func (r *Ranks) Set(list string) error {
	for item := range strings.SplitSeq(list, ",") {
		firstText, lastText, isRange := strings.Cut(item, "-")
		if !isRange {
			lastText = firstText
		}
		first, firstErr := strconv.ParseUint(strings.TrimSpace(firstText), 10, 31)
		last, lastErr := strconv.ParseUint(strings.TrimSpace(lastText), 10, 31)
		if firstErr != nil || lastErr != nil || last < first {
			return fmt.Errorf("%q is neither a rank nor a range such as 0-3", item)
		}
		*r = append(*r, [2]int32{int32(first), int32(last)})
	}
	return nil
}

func (r Ranks) String() string {
	items := make([]string, len(r))
	for i, span := range r {
		if items[i] = fmt.Sprint(span[0]); span[1] > span[0] {
			items[i] += fmt.Sprint("-", span[1])
		}
	}
	return strings.Join(items, ",")
}

// Type names the value in a flag's help.
func (Ranks) Type() string { return "LIST" }
