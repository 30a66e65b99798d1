package traces_test

import (
	"flag"
	"os"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

var update = flag.Bool("update", false, "write the reports beside the kept traces anew")

func kept(name string) string { return mpitest.Path("testdata/traces/v1-" + name + ".trace") }

// The kept reports are there to be read and compared. Only facts are checked, so that wording may change.
func TestVersion1StillOpensWhole(t *testing.T) {
	for _, want := range []struct {
		name, outcome, kind, call string
		ranks                     int
		calls, events             uint64
	}{
		{name: "healthy", outcome: "completed", ranks: 2, calls: 60, events: 60},
		{name: "hang", outcome: "hung", kind: "rank-outside-mpi", call: "MPI_Bcast", ranks: 3, calls: 6, events: 4},
		{name: "network-stall", outcome: "hung", kind: "network-stall", call: "MPI_Bcast", ranks: 3, calls: 36, events: 33},
	} {
		t.Run(want.name, func(t *testing.T) {
			path := kept(want.name)
			report := mpitest.Analyze(t, path).WantOutcome(t, want.outcome)
			if events := eventsOf(t, path); report.Ranks != want.ranks || report.Calls != want.calls || events != want.events {
				t.Errorf("got %d ranks, %d calls and %d events", report.Ranks, report.Calls, events)
			}
			if want.kind == "" {
				report.WantHealthy(t)
			} else if f := report.WantFirst(t, want.kind); f.Call != want.call || f.Bytes != 150<<20 {
				t.Errorf("want %s of 150 MiB in %v", want.call, f)
			}
			if *update {
				text := mpitest.Mpitrace(t, "analyze", path).Run(t).Stdout
				mpitest.Must(t, os.WriteFile(strings.TrimSuffix(path, ".trace")+".txt", []byte(text), 0o644))
			}
		})
	}
}

// eventsOf reads all of a trace, which must have neither damage nor a gap.
func eventsOf(t *testing.T, path string) (events uint64) {
	t.Helper()
	opened, err := trace.Open(path)
	mpitest.Must(t, err)
	defer opened.Close()
	if len(opened.Warnings) > 0 {
		t.Errorf("warnings: %q", opened.Warnings)
	}
	job := opened.Jobs[0]
	for rank := range job.Ranks {
		cursor := job.Events(rank.Rank)
		for batch := cursor.Next(); batch != nil; batch = cursor.Next() {
			if events += uint64(len(batch.Events)); batch.Gap != nil {
				t.Errorf("rank %d has a gap: %+v", rank.Rank, batch.Gap)
			}
		}
		mpitest.Must(t, cursor.Err())
	}
	for _, host := range job.Hosts {
		for _, err := range host.NetworkLogs() {
			mpitest.Must(t, err)
		}
	}
	return events
}
