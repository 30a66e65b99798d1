package report

import (
	"cmp"
	"slices"
)

// Transfers sums the calls of one function and datatype, of about one size, over all sites.
type Transfers struct {
	Call, Datatype string
	SizeClass      int
	Calls, Bytes   uint64
	Seconds        float64 // without waiting
	// Median is the seconds of one call: the medians of the sites, weighted by their calls.
	Median float64
	// Bandwidth is the bytes per second of such a call, or zero if it only begins or ends a transfer.
	Bandwidth float64
}

// TransfersBySize sums the Sizes that moved bytes, in order of function, size and datatype.
func (t *Timeline) TransfersBySize() []Transfers {
	var sums []Transfers
	places := map[Transfers]int{}
	for _, s := range t.Sizes {
		if s.Bytes == 0 {
			continue
		}
		key := Transfers{Call: s.Call, Datatype: s.Datatype, SizeClass: s.SizeClass}
		if _, known := places[key]; !known {
			places[key], sums = len(sums), append(sums, key)
		}
		sum := &sums[places[key]]
		sum.Calls, sum.Bytes, sum.Seconds = sum.Calls+s.Calls, sum.Bytes+s.Bytes, sum.Seconds+s.Seconds-s.Waiting
		sum.Median += (s.Transfer.Median - sum.Median) * float64(s.Calls) / float64(sum.Calls)
		if s.Bandwidth > 0 && sum.Median > 0 {
			sum.Bandwidth = float64(sum.Bytes) / float64(sum.Calls) / sum.Median
		}
	}
	slices.SortFunc(sums, func(a, b Transfers) int {
		return cmp.Or(cmp.Compare(a.Call, b.Call), a.SizeClass-b.SizeClass, cmp.Compare(a.Datatype, b.Datatype))
	})
	return sums
}
