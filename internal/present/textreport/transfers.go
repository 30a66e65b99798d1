package textreport

import (
	"fmt"
	"slices"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
)

func (p *page) bandwidths(t *report.Timeline, within string) {
	sums := t.TransfersBySize()
	shown, _ := greatest(sums, mostTimeRows, func(s report.Transfers) float64 { return s.Seconds })
	rows := [][]string{{"function", "size", "calls", "time", "median", "bandwidth", ""}}
	for _, s := range sums {
		if !slices.Contains(shown, s) {
			continue
		}
		rate := "-"
		if s.Bandwidth > 0 {
			rate = words.Rate(s.Bandwidth)
		}
		if s.Datatype != "" {
			rows[0][6] = "datatype"
		}
		rows = append(rows, []string{
			s.Call, words.Size(s.Bytes / s.Calls), words.Number(s.Calls), words.Seconds(s.Seconds), words.Seconds(s.Median), rate, s.Datatype,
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
