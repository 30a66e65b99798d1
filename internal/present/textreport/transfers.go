package textreport

import (
	"cmp"
	"fmt"
	"slices"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
)

// transfers is the calls of one function and datatype, of about one size, from all sites.
type transfers struct {
	call, datatype string
	sizeClass      int
	calls, bytes   uint64
	seconds        float64 // without waiting
	typical        float64 // the same, were each call the median of its site
	whole          bool    // the calls begin and end their transfers, and so have a bandwidth
}

func transfersBySize(sizes []report.SizeTime) []transfers {
	var sums []transfers
	places := map[transfers]int{}
	for _, s := range sizes {
		if s.Bytes == 0 {
			continue
		}
		key := transfers{call: s.Call, datatype: s.Datatype, sizeClass: s.SizeClass, whole: s.Bandwidth > 0}
		if _, known := places[key]; !known {
			places[key], sums = len(sums), append(sums, key)
		}
		sum := &sums[places[key]]
		sum.calls += s.Calls
		sum.bytes += s.Bytes
		sum.seconds += s.Seconds - s.Waiting
		sum.typical += s.Transfer.Median * float64(s.Calls)
	}
	return sums
}

func (p *page) bandwidths(t *report.Timeline, within string) {
	sums, _ := greatest(transfersBySize(t.Sizes), mostTimeRows, func(s transfers) float64 { return s.seconds })
	slices.SortStableFunc(sums, func(a, b transfers) int { return cmp.Or(cmp.Compare(a.call, b.call), a.sizeClass-b.sizeClass) })
	rows := [][]string{{"function", "size", "calls", "time", "median", "bandwidth", ""}}
	for _, s := range sums {
		rate := "-"
		if s.whole && s.typical > 0 {
			rate = words.Rate(float64(s.bytes) / s.typical)
		}
		if s.datatype != "" {
			rows[0][6] = "datatype"
		}
		rows = append(rows, []string{
			s.call, words.Size(s.bytes / s.calls), words.Number(s.calls), words.Seconds(s.seconds),
			words.Seconds(s.typical / float64(s.calls)), rate, s.datatype,
		})
	}
	p.section("Transfers by size, with waiting taken out"+within, "lrrrrrl", rows)
}

// traffic draws the matrix, with ranks in groups where it would not fit the page.
func (p *page) traffic(t report.Traffic, ranks int) {
	const mostColumns = 8
	merged := (len(t.Bytes) + mostColumns - 1) / mostColumns
	var bytes [mostColumns][mostColumns]uint64
	for from, row := range t.Bytes {
		for to, sent := range row {
			bytes[from/merged][to/merged] += sent
		}
	}
	if bytes == [mostColumns][mostColumns]uint64{} {
		return
	}
	header, align := []string{""}, "r"
	for first, step := 0, merged*t.RanksPerBin; first < ranks; first += step {
		name := fmt.Sprint(first)
		if last := min(first+step, ranks) - 1; last > first {
			name += fmt.Sprint("-", last)
		}
		header, align = append(header, name), align+"r"
	}
	rows := [][]string{header}
	for from, name := range header[1:] {
		row := []string{name}
		for _, sent := range bytes[from][:len(header)-1] {
			if row = append(row, "-"); sent > 0 {
				row[len(row)-1] = words.Size(sent)
			}
		}
		rows = append(rows, row)
	}
	p.section("Bytes from the ranks of a row to those of a column, where a call names its peers", align, rows)
}
