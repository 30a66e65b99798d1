package faults

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

func TestKillsAtRandomMoments(t *testing.T) {
	const kills, atOnce, longestLife = 200, 12, 1600 * time.Millisecond
	lib := mpitest.MPICH4
	cmd := lib.Mpirun(t, 2, lib.Compile(t, "internal/test/acceptance/faults/testdata/diary.c")).Traced(t, "--bpf", "off")
	random := rand.New(rand.NewPCG(1, 2))
	var overdue, withOldCalls atomic.Int32
	var trials sync.WaitGroup
	slots := make(chan struct{}, atOnce)
	for i := range kills {
		life := time.Duration(random.Int64N(int64(longestLife)))
		// A quarter of the moments count from the start of mpitrace, and the rest from the first call.
		sign := []string{"run.trace" + layout.Suffix, "diary.0"}[min(i%4, 1)]
		slots <- struct{}{}
		trials.Go(func() {
			defer func() { <-slots }()
			t.Run(strconv.Itoa(i), func(t *testing.T) {
				held, due := killAfter(t, cmd, sign, life)
				if held < due {
					overdue.Add(1)
					t.Logf("after %v the trace holds %d calls, and %d were a second old", life, held, due)
				}
				if due > 0 {
					withOldCalls.Add(1)
				}
			})
		})
	}
	trials.Wait()
	// A busy machine can keep an agent from its core or its disk for a moment.
	if overdue.Load() > kills/20 || withOldCalls.Load() < kills/10 {
		t.Errorf("of %d jobs, %d had calls that were a second old, and %d traces lack some", kills, withOldCalls.Load(), overdue.Load())
	}
}

// killAfter kills every process of a job, some time after a file has appeared. It returns how many
// calls the history holds, and how many had returned a second before.
func killAfter(t *testing.T, cmd mpitest.Cmd, sign string, life time.Duration) (held, due int) {
	p := cmd.Start(t)
	mpitest.Eventually(t, 50*time.Second, sign, func() bool {
		_, err := os.Stat(filepath.Join(p.Dir, sign))
		return err == nil
	})
	time.Sleep(life)
	cutoff := time.Now().Add(-time.Second).UnixNano()
	p.KillAll()

	opened, err := trace.Open(p.Trace())
	mpitest.Must(t, err)
	defer opened.Close()
	if len(opened.Warnings) > 0 {
		t.Errorf("the trace is damaged: %v", opened.Warnings)
	}
	for rank := range int32(2) {
		diary, _ := os.ReadFile(filepath.Join(p.Dir, fmt.Sprint("diary.", rank))) // absent after an early kill
		times := strings.Fields(string(diary))
		for _, text := range times {
			if at, _ := strconv.ParseInt(text, 10, 64); at < cutoff {
				due++
			}
		}
		for _, job := range opened.Jobs {
			n := barriers(t, job, rank)
			if n > len(times)+1 {
				t.Errorf("rank %d made at most %d calls, and the trace holds %d", rank, len(times)+1, n)
			}
			held += n
		}
	}
	return held, due
}

func barriers(t *testing.T, job *trace.Job, rank int32) (n int) {
	cursor := job.Events(rank)
	for batch := cursor.Next(); batch != nil; batch = cursor.Next() {
		for _, event := range batch.Events {
			if event.Call.Func.String() == "MPI_Barrier" {
				n++
			}
		}
	}
	mpitest.Must(t, cursor.Err())
	return n
}
