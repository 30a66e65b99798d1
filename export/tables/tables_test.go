package tables_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"mpitrace/export"
	"mpitrace/export/internal/exporttest"
	"mpitrace/export/tables"
	"mpitrace/internal/test/randomjob"
	"mpitrace/internal/test/simulate"
	"mpitrace/internal/test/tracetest"
)

type rows = []exporttest.Row

func where(all rows, pairs ...string) rows {
	return slices.DeleteFunc(slices.Clone(all), func(row exporttest.Row) bool {
		for pair := range slices.Chunk(pairs, 2) {
			if value, has := row[pair[0]]; !has || value != pair[1] {
				return true
			}
		}
		return false
	})
}

func wantRows(t *testing.T, all rows, n int, pairs ...string) rows {
	t.Helper()
	found := where(all, pairs...)
	if len(found) != n {
		t.Fatalf("%d rows have %q, want %d; the last are %v", len(found), pairs, n, all[max(len(all)-4, 0):])
	}
	return found
}

func sum(all rows, column string) (total int64) {
	for _, row := range all {
		total += row.Int(column)
	}
	return total
}

func TestTheManualHasEachColumnWithItsTypeAndInOrder(t *testing.T) {
	manual, err := os.ReadFile("../../docs/tables.md")
	if err != nil {
		t.Fatal(err)
	}
	documented, columns := map[string][]string{}, regexp.MustCompile("(?m)^\\| `(.*?)` \\| ([a-z]+) \\|")
	for section := range strings.SplitSeq(string(manual), "\n## ") {
		title, body, _ := strings.Cut(section, "\n")
		for _, row := range columns.FindAllStringSubmatch(body, -1) {
			for name := range strings.SplitSeq(row[1], "`, `") {
				documented[title] = append(documented[title], name+" "+row[2])
			}
		}
	}
	defined := map[string][]string{}
	for _, table := range tables.All {
		for _, c := range table.Columns[1:] { // the manual has id once
			defined[table.Name] = append(defined[table.Name], c.Name+" "+string(c.Type))
		}
	}
	if !reflect.DeepEqual(documented, defined) {
		t.Errorf("the manual has\n%q\nand the code\n%q", documented, defined)
	}
}

func TestBothFormatsHaveTheSameCells(t *testing.T) {
	filled := map[string]bool{}
	for _, story := range []*tracetest.Job{exporttest.Story(), exporttest.Sampled(), randomjob.New(2, 100, true).Run().Story().Finalize()} {
		source := exporttest.Source(t, story.Build(t))
		parquet, _ := exporttest.Tables(t, tables.Parquet, source)
		csv, _ := exporttest.Tables(t, tables.CSV, source)
		for _, table := range tables.All {
			if got, want := parquet[table.Name], csv[table.Name]; !reflect.DeepEqual(got, want) {
				t.Errorf("%s is\n%.900s\nin Parquet, and in CSV\n%.900s", table.Name, fmt.Sprint(got), fmt.Sprint(want))
			}
			filled[table.Name] = filled[table.Name] || len(csv[table.Name]) > 0
		}
	}
	if strings.Contains(fmt.Sprint(filled), "false") {
		t.Errorf("some table was always empty: %v", filled)
	}
}

func TestAHangWithAGap(t *testing.T) {
	got, notices := exporttest.Tables(t, tables.Parquet, exporttest.Source(t, exporttest.Story().Build(t)))
	id := wantRows(t, got["jobs"], 1, "outcome", "hung", "ranks", "2", "host_names", "h1,h2", "from_summary", "false")[0]["id"]
	wantRows(t, got["findings"], 1, "id", id, "position", "1", "kind", got["jobs"][0]["kind"], "call", "MPI_Bcast")
	wantRows(t, got["calls"], 2, "id", id, "returned", "false", "call", "MPI_Bcast", "root", "0", "peer", "", "waiting_ns", "")
	wantRows(t, got["calls"], 1, "site", "solve (solver.c:21)", "peer", "0", "tag", "7", "bytes", "1024", "waited_for", "0", "host", "h2")
	wantRows(t, got["messages"], 1, "sender", "0", "receiver", "1", "sender_host", "h1", "tag", "7", "bytes", "1024", "communicator", "MPI_COMM_WORLD",
		"send_call", "MPI_Send", "send_site", "solve (solver.c:20)", "receive_call", "MPI_Recv", "receive_site", "solve (solver.c:21)")

	wantRows(t, got["calls"], 190, "site", "warm_up (solver.c:10)")
	wantRows(t, got["totals"], 1, "site", "warm_up (solver.c:10)", "part", "returned", "calls", "200", "bytes", "1600")
	wantRows(t, got["calls"], 1, "after_gap", "true", "rank", "0")
	wantRows(t, got["gaps"], 1, "rank", "0", "calls", "10")
	wantRows(t, got["messages"], 200, "tag", "1")
	unmatched := len(where(got["messages"], "send_seq", "", "send_site", ""))
	if told := strings.Join(notices, "\n"); unmatched < 10 || !strings.Contains(told, "lacks 10 calls") || !strings.Contains(told, fmt.Sprint(unmatched, " messages")) {
		t.Errorf("%d messages have no send, and the user is told %q", unmatched, told)
	}
}

func TestEachMessageJoinsTheCallsAtItsEnds(t *testing.T) {
	for seed := range uint64(5) {
		got, notices := exporttest.Tables(t, tables.CSV, exporttest.Source(t, randomjob.New(seed, 100, true).Run().Story().Finalize().Build(t)))
		if len(notices) > 0 || len(got["messages"]) == 0 {
			t.Errorf("seed %d has %d messages, and the notices %q", seed, len(got["messages"]), notices)
		}
		for _, m := range got["messages"] {
			wantRows(t, got["calls"], 1, "rank", m["sender"], "seq", m["send_seq"], "start_ns", m["send_start_ns"])
			wantRows(t, got["calls"], 1, "rank", m["receiver"], "seq", m["receive_seq"], "end_ns", m["receive_end_ns"])
		}
	}
}

func TestSamplesAddUpToWhatRan(t *testing.T) {
	got, notices := exporttest.Tables(t, tables.CSV, exporttest.Source(t, exporttest.Sampled().Build(t)))
	for want, pairs := range map[time.Duration][][]string{
		2 * time.Second: {{"function", "smooth", "state", "running", "stack", "smooth (grid.c:40) | main (app.c:9)"}},
		time.Second:     {{"function", "kernel", "worker", "true"}, {"state", "off", "syscall", "fsync", "file", "/scratch/out"}},
	} {
		for _, p := range pairs {
			if spent := time.Duration(sum(where(got["samples"], p...), "weight_ns")); spent != want {
				t.Errorf("%q has %v, want %v", p, spent, want)
			}
		}
	}
	if len(notices) > 0 || len(where(got["samples"], "rank", "1", "call", "MPI_Allreduce")) == 0 {
		t.Errorf("the notices are %q, or rank 1 has no sample in its call", notices)
	}
}

func TestSelection(t *testing.T) {
	source := exporttest.Source(t, exporttest.Story().Build(t))
	source.Selection = export.Selection{Ranks: export.Ranks{{0, 0}}, From: 500 * time.Millisecond}
	got, notices := exporttest.Tables(t, tables.CSV, source)
	wantRows(t, got["calls"], 2)
	wantRows(t, got["calls"], 2, "rank", "0")
	wantRows(t, got["messages"], 1)
	wantRows(t, got["totals"], len(got["totals"]), "rank", "0")
	if len(got["gaps"]) > 0 || len(notices) > 0 || sum(got["totals"], "calls") != 2 {
		t.Errorf("got the gaps %v, the notices %q and the totals %v", got["gaps"], notices, got["totals"])
	}
}

// watched is an output that notes the most memory in use at a write, and fails when it is full.
type watched struct {
	room, next, written int
	mostHeap            uint64
}

var errFull = errors.New("no space left")

func (w *watched) Write(data []byte) (int, error) {
	if w.written += len(data); w.written > w.room {
		return 0, errFull
	}
	if w.written >= w.next {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		w.next, w.mostHeap = w.written*2, max(w.mostHeap, stats.HeapAlloc)
	}
	return len(data), nil
}

func TestCallsGoOutAsAStream(t *testing.T) {
	source := exporttest.Simulated(t, simulate.Options{Ranks: 8, Calls: 400_000})
	calls := tables.All[slices.IndexFunc(tables.All, func(table *tables.Table) bool { return table.Name == "calls" })]
	for _, format := range []tables.Format{tables.Parquet, tables.CSV} {
		write := func(out *watched) (addErr, closeErr error) {
			w := tables.NewWriter(format, map[*tables.Table]io.Writer{calls: out})
			_, addErr = w.Add(&tables.Job{Source: &source})
			return addErr, w.Close()
		}
		if added, closed := write(&watched{room: 1000}); !errors.Is(added, errFull) || closed == nil {
			t.Errorf("%s, on a full disk, gave %v while it wrote and %v at the end", format, added, closed)
		}
		out := &watched{room: 1 << 30}
		if err := errors.Join(write(out)); err != nil || out.mostHeap > 64<<20 {
			t.Errorf("%s held %d MiB: %v", format, out.mostHeap>>20, err)
		}
	}
}
