package trace

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// contents returns all that can be read of a job, which must be undamaged.
func contents(t *testing.T, job *Job) string {
	t.Helper()
	all := []any{job.Hosts}
	for r := range job.Ranks {
		events, gaps := readAll(job, r.Rank)
		if len(events) == 0 || int64(len(events)) != job.EventCount(r.Rank) {
			t.Errorf("rank %d has %d of its %d events", r.Rank, len(events), job.EventCount(r.Rank))
		}
		all = append(all, events, gaps)
	}
	return asJSON(t, all)
}

// everyRow records each kind of row: in the state, in a dictionary and in a checkpoint.
func everyRow(t *testing.T) []byte {
	random := rand.New(rand.NewPCG(1, 0))
	host := filledHost(random)
	var file recording
	recorder := file.recorder(host.Ranks[0].Rank)
	recorder.Skip(transfer("MPI_Send", OpSend, 1, 9, 8), 5, 10, 10)
	recorder.Add(filled[Call](random), 20, 30, 1)
	recorder.Add(filled[Call](random), 40, 50, 1)
	recorder.Flush()
	return file.record(t, host).bytes()
}

func TestUnknownFieldsOfEveryRowAreSkipped(t *testing.T) {
	present := everyRow(t)
	want := openBytes(t, present).Jobs[0]
	if _, gaps := readAll(want, want.Hosts[0].Ranks[0].Rank); len(gaps) == 0 || len(gaps[0].Counts) == 0 {
		t.Fatal("there is no checkpoint")
	}

	later := newDictionaryWriter()
	later.field(77, func(value *dictionaryWriter) { value.signature(plain("MPI_Barrier").Signature) })
	later.field(1000, func(*dictionaryWriter) {})
	later.endRow()
	defer func(end []byte) { rowEnd = end }(rowEnd)
	rowEnd = later.data
	extended := everyRow(t)
	opened := openBytes(t, seal(t, extended))
	if got := contents(t, opened.Jobs[0]); got != contents(t, want) || len(opened.Warnings) > 0 || len(extended) <= len(present) {
		t.Errorf("read %s\nwant %s\nwarnings: %q", got, contents(t, want), opened.Warnings)
	}
}

func TestKeptTracesReadTheSameBesideNewChunks(t *testing.T) {
	paths, _ := filepath.Glob("../testdata/traces/*.trace")
	if len(paths) < 3 {
		t.Fatalf("found only %q", paths)
	}
	fresh := sends(t, 4).bytes()
	for _, path := range paths {
		kept, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		want := map[string]string{}
		for _, alone := range [][]byte{kept, fresh} {
			job := openBytes(t, alone).Jobs[0]
			want[job.ID] = contents(t, job)
		}
		for how, mixed := range map[string][]byte{
			"first": slices.Concat(kept, fresh), "last": slices.Concat(fresh, kept), "merged": seal(t, slices.Concat(fresh, kept)),
		} {
			opened := openBytes(t, mixed)
			if len(opened.Jobs) != 2 || len(opened.Warnings) > 0 {
				t.Errorf("%s, %s: %d jobs, and warnings %q", path, how, len(opened.Jobs), opened.Warnings)
			}
			for _, job := range opened.Jobs {
				if contents(t, job) != want[job.ID] {
					t.Errorf("%s, %s: job %s reads differently", path, how, job.ID)
				}
			}
		}
	}
}
