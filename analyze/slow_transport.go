package analyze

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"mpitrace/internal/present/advice"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
)

var transportSetting = regexp.MustCompile(`^(OMPI_MCA_(btl|pml|mtl)|UCX_TLS|FI_PROVIDER|I_MPI_FABRICS|I_MPI_SHM|I_MPI_OFI_PROVIDER|MPIR_CVAR_NO_?LOCAL)$`)

// slowTransport finds ranks of one host that exchange their data over TCP, not shared memory.
func slowTransport(m *model) []Finding {
	var bytes, segments, allSegments uint64
	var ranks []int32
	for _, r := range m.connections().Local {
		if r.From.Rank != r.To.Rank && m.job.Rank(r.From.Rank) != nil && m.job.Rank(r.To.Rank) != nil {
			bytes, segments, ranks = bytes+r.From.Flow.Acked, segments+r.From.Flow.Segments, append(ranks, r.From.Rank)
		}
	}
	if bytes < 1<<20 && segments < 1000 { // libraries also use sockets to find each other
		return nil
	}
	for _, r := range m.connections().Routes {
		allSegments += r.From.Flow.Segments
	}
	ranks = rankSet(ranks)
	// Shared memory saves at least half of the time of a transfer. How much more is not known.
	share := float64(segments) / float64(max(segments+allSegments, 1))
	lost := time.Duration(share * float64(m.transferTime(ranks)) / 2)
	hosts := m.hostsOf(ranks)
	f := Finding{Kind: SlowTransport, Severity: Note, Waiting: ranks, Hosts: hosts, SecondsSaved: lost.Seconds()}
	if !m.still() && lost.Seconds() >= m.report.Seconds/50 {
		f.Severity = Warning
	}
	f.Summary = "ranks of one host talk over TCP, not through shared memory, on " + words.List(hosts) + "."
	f.Evidence = []string{fmt.Sprintf("%s sent %s in %s to ranks of the same host", words.Ranks(ranks), words.Size(bytes), words.Count(segments, "TCP segment"))}
	settings := m.job.Setup(ranks[0]).Settings
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if transportSetting.MatchString(name) {
			f.Evidence = append(f.Evidence, "the job has "+name+"="+settings[name])
		}
	}
	f.Advice = adviceFor(m.job.Host(ranks[0]), advice.UseSharedMemory, "")
	m.setHeaviestCall(&f)
	return []Finding{f}
}

// transferTime returns the mean time that the ranks spent in calls other than start-up and
// shut-down, without their waiting where the history tells it.
func (m *model) transferTime(ranks []int32) time.Duration {
	var total time.Duration
	for _, rank := range ranks {
		for _, t := range m.job.Rank(rank).Ledger.Totals {
			if class := t.Func.Info().Class; class != calls.Init && class != calls.Finalize {
				total += t.Time
			}
		}
	}
	if t := m.report.Timeline; t != nil && t.MPISeconds > 0 {
		total = time.Duration(float64(total) * max(1-t.Waiting.Seconds/t.MPISeconds, 0))
	}
	return total / time.Duration(len(ranks))
}
