package scaling

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"mpitrace/shim/calls"
)

// part is something on which a run's time is spent. A run's parts add up to its time.
type part struct {
	cause             Cause // all waiting is Imbalance here, and all computing MoreWork
	call, site        string
	function, library string
}

var (
	otherCode = part{cause: MoreWork} // outside MPI, and in no function of the profile
	polling   = part{cause: Messages}
	// endedEarly is the time of ranks that have left MPI_Finalize while others still work.
	endedEarly = part{cause: Imbalance, call: "MPI_Finalize"}
)

func (s *series) sampled() bool {
	return !slices.ContainsFunc(s.points, func(p *Point) bool { return p.median.Whole.SampledSeconds == 0 })
}

// partsOf divides the time of the mean rank. Waiting goes to the code that caused it, where that is known.
func partsOf(p *Point, byFunction bool) map[part]float64 {
	w, parts := &p.median.Whole, map[part]float64{otherCode: p.useful()}
	ranks, blamed, charged, waiting := float64(w.Traced), 0.0, 0.0, 0.0
	for _, code := range w.Codes {
		charged += code.Total
	}
	if charged > 0 {
		blamed = min(charged/w.Waiting.Seconds, 1)
	}
	for _, site := range w.Sites {
		waited := 0.0
		if site.HeldSeconds > 0 { // the rest of the run is taken to be like what the history holds
			waited = blamed * site.Seconds * min(site.Waiting/site.HeldSeconds, 1)
		}
		if waiting += waited / ranks; !isStartUp(site.Call) {
			parts[callPart(site.Call, site.Site)] += (site.Seconds - waited) / ranks
		}
	}
	for _, code := range w.Codes {
		at := part{cause: Imbalance, call: code.Call, site: code.Site}
		if code.Inside {
			at = callPart(code.Call, code.Site)
		}
		if charged > 0 && (!code.Inside || !isStartUp(code.Call)) {
			parts[at] += waiting * code.Total / charged
		}
	}
	parts[endedEarly] = max(p.Seconds-w.Time.Seconds/ranks, 0)
	if byFunction {
		parts[polling] = w.Time.Polling / ranks
		addFunctions(parts, p)
	}
	return parts
}

// addFunctions shares the useful time out as the samples are. These count every thread, and the time is one thread's.
func addFunctions(parts map[part]float64, p *Point) {
	w := &p.median.Whole
	for _, f := range w.Profile {
		seconds := p.useful() * f.Seconds / w.SampledSeconds
		parts[part{cause: MoreWork, function: f.Function, library: f.Library}] += seconds
		parts[otherCode] -= seconds
	}
	parts[otherCode] = max(parts[otherCode], 0)
}

func isStartUp(call string) bool {
	function := calls.Lookup(call)
	return function != 0 && (function.Info().Class == calls.Init || function.Info().Class == calls.Finalize)
}

func callPart(call, site string) part {
	cause, function := Messages, calls.Lookup(call)
	switch {
	case strings.HasPrefix(call, "MPI_File_"):
		cause = IO
	case function != 0 && (function.Info().Class == calls.Collective || function.Info().Class == calls.GroupCollective):
		cause = Collective
	}
	return part{cause: cause, call: call, site: site}
}

// limits returns the parts that take longer at the top than perfect scaling from the base allows.
func (s *series) limits() []Limit {
	const most, leastShare = 20, 0.01 // of the run
	byFunction, seconds := s.sampled(), map[part][]float64{}
	for i, p := range s.points {
		for key, spent := range partsOf(p, byFunction) {
			if seconds[key] == nil {
				seconds[key] = make([]float64, len(s.points))
			}
			seconds[key][i] = spent
		}
	}
	limits, total := []Limit{}, 0.0
	for _, key := range slices.SortedFunc(maps.Keys(seconds), compareParts) {
		spent := seconds[key]
		lost := spent[len(spent)-1] - s.shrink(s.top)*spent[0]
		if total += max(lost, 0); lost >= leastShare*s.top.Seconds {
			limits = append(limits, s.describe(key, spent, lost))
		}
	}
	for i := range limits {
		limits[i].Share = limits[i].Lost / max(total, s.lost(s.top))
	}
	slices.SortStableFunc(limits, func(a, b Limit) int { return cmp.Compare(b.Lost, a.Lost) })
	return limits[:min(len(limits), most)]
}

func compareParts(a, b part) int {
	return cmp.Or(cmp.Compare(a.cause, b.cause), cmp.Compare(a.function, b.function), cmp.Compare(a.library, b.library),
		cmp.Compare(a.call, b.call), cmp.Compare(a.site, b.site))
}
