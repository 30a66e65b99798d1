package dump

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"syscall"
	"testing"
	"time"

	"mpitrace/export"
	"mpitrace/export/internal/exporttest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func dumped(t *testing.T, opened *trace.Trace, options Options) string {
	var out bytes.Buffer
	if err := Write(&out, opened, opened.Jobs, options); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTextShowsStateAndHistory(t *testing.T) {
	job := exporttest.Story()
	job.Run = &trace.Run{Program: "mpirun"}
	job.Rank(0).Setenv("UCX_TLS", "tcp self")
	job.Rank(0).Doing(trace.Computing, "inner a.c:1", "main a.c:9")
	job.Host(0).Network = &trace.Network{NICs: []trace.NIC{{Device: trace.Device{Name: "eth0"}, MTU: 9000}}}
	opened := job.Open(t)
	text := dumped(t, opened, Options{})
	for _, want := range []string{
		"program=mpirun", "name=h2", `UCX_TLS="tcp self"`, "function=load_mesh", "mtu=9000", `frames=["inner (a.c:1)" "main (a.c:9)"]`,
		"kind=timeout", "device=eth0 sent=5000", "partial-history rank=0", "after_gap=true",
		"rank=1 thread=0 call=MPI_Recv bytes=1024 peer=0 tag=7 communicator=MPI_COMM_WORLD",
		`site="load_mesh (solver.c:118)" returned=false`,
	} {
		if !strings.Contains(text, want) {
			t.Errorf("the dump lacks %q", want)
		}
	}
	if lines := dumped(t, opened, Options{JSON: true}); strings.Count(lines, "\n") != strings.Count(text, "\n") {
		t.Error("text and JSON have different records")
	}
}

func TestQueuePairsAreShownWithTheRanksThatTheyJoin(t *testing.T) {
	job := tracetest.New(2).OnHosts(2)
	job.Host(1).AddPort(tracetest.MLX5).Connect(1, 40, 17)
	job.Host(0).AddPort(tracetest.MLX5).Connect(0, 17, 40).Failed = job.Host(0).Time(time.Second)
	for r := range job.All {
		r.Compute(2 * time.Second)
	}
	text := dumped(t, job.Finalize().Open(t), Options{})
	for _, want := range []string{"queue-pair host=h2 rank=1", "rank 0 (h1) → rank 1 (h2): queue pair 17 on mlx5_0:1, to 40 on mlx5_0:1, is in error"} {
		if !strings.Contains(text, want) {
			t.Errorf("the dump lacks %q:\n%s", want, text)
		}
	}
}

func TestJSONLinesAtAlignedTimes(t *testing.T) {
	job := exporttest.Story()
	job.Host(1).WallOffset = -time.Hour
	selection := export.Selection{From: 500 * time.Millisecond, To: 1200 * time.Millisecond, Ranks: export.Ranks{{1, 1}}}
	var got []string
	for line := range strings.Lines(dumped(t, job.Open(t), Options{Selection: selection, JSON: true})) {
		var r struct {
			Record, Call string
			Rank         *int
			Exit         float64
		}
		if err := json.Unmarshal([]byte(line), &r); err != nil || r.Rank != nil && *r.Rank != 1 {
			t.Fatalf("%s: %v", line, err)
		}
		if r.Record == "call" {
			got = append(got, r.Call+" "+time.Duration(r.Exit*1e9).Round(time.Second).String())
		}
	}
	if want := "MPI_Recv 1s, MPI_Bcast 5s"; strings.Join(got, ", ") != want {
		t.Errorf("calls end at %q, want %s", got, want)
	}
}

type closedPipe struct{}

func (closedPipe) Write([]byte) (int, error) { return 0, syscall.EPIPE }

func TestWriteErrorIsReturned(t *testing.T) {
	opened := exporttest.Story().Open(t)
	if err := Write(closedPipe{}, opened, opened.Jobs, Options{}); !errors.Is(err, syscall.EPIPE) {
		t.Errorf("error: %v", err)
	}
}

func TestSamplesAreDumpedWithTheirFrames(t *testing.T) {
	opened := exporttest.Sampled().Open(t)
	text := dumped(t, opened, Options{})
	for _, want := range []string{"sample-sum rank=0 time=2000000000 count=200", `state=off syscall=fsync file=/scratch/out frames=["fsync`, `"converged (solve.py:7)"]`} {
		if !strings.Contains(text, want) {
			t.Errorf("the dump lacks %q", want)
		}
	}
	selection := export.Selection{From: 505 * time.Millisecond, To: 605 * time.Millisecond, Ranks: export.Ranks{{1, 1}}}
	if got := strings.Count(dumped(t, opened, Options{Selection: selection}), "\nsample at="); got != 10 {
		t.Errorf("%d samples of one rank in 100 ms, want 10", got)
	}
}
