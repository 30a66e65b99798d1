package analyze

import (
	"slices"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
)

// withExcess returns the timeline with the function that ran in each of the greatest causes of
// waiting, where samples show one. That reads the history of a few ranks again.
func withExcess(m *model.Model) *report.Timeline {
	const most = 3
	t := *m.Timeline
	t.Codes = slices.Clone(t.Codes)
	for i, row := range t.Codes[:min(len(t.Codes), most)] {
		if row.Inside || row.Total < threshold.WarningShare*t.Seconds {
			continue
		}
		for index, code := range m.History.Codes {
			if code.Inside || code.Func.String() != row.Call || m.Cause(row.Rank, index, 0).Site != row.Site {
				continue
			}
			if excess := m.ExcessBefore(row.Rank, nil, code.Func, code.Site); len(excess) > 0 {
				e := &excess[0]
				t.Codes[i].Excess = &report.Excess{Function: e.Name, Name: e.Statement().String(), Seconds: e.Time.Seconds(), Peers: e.Peers.Seconds()}
			}
			break
		}
	}
	return &t
}
