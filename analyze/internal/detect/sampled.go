package detect

import (
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
)

// SampledFinding starts a finding with the call of some ranks that are known by their stacks.
func SampledFinding(group []*model.SampledRank) (f report.Finding) {
	first := group[0]
	if first.Func != 0 {
		f.Call = first.Func.String()
	}
	if len(first.Frames) > 0 {
		f.Site = first.Frames[0].String()
	}
	SetUserSite(&f, first.Frames)
	return f
}
