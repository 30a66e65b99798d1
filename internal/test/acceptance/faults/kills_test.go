package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

var kills = flag.Int("kills", 60, "how many jobs to kill")

// How much a kill loses is a matter of time, which the benchmark "delays" measures.
func TestKillsAtRandomMoments(t *testing.T) {
	const atOnce, longestLife = 6, 800 * time.Millisecond // more than the time between two pulses
	lib := mpitest.MPICH4
	cmd := lib.Mpirun(t, 2, lib.Compile(t, "testdata/programs/diary.c")).Traced(t, "--bpf", "off")
	random := rand.New(rand.NewPCG(1, 2))
	var trials sync.WaitGroup
	slots := make(chan struct{}, atOnce)
	for i := range *kills {
		life := time.Duration(random.Int64N(int64(longestLife)))
		slots <- struct{}{}
		trials.Go(func() {
			defer func() { <-slots }()
			t.Run(strconv.Itoa(i), func(t *testing.T) {
				p, written := cmd.Start(t), 0
				// The moment counts from the start of mpitrace, the first call or the first history.
				await(t, p, []string{"run.trace" + layout.Suffix, "diary.0", "diary.0"}[i%3])
				if i%3 == 2 {
					mpitest.Eventually(t, 50*time.Second, "history", func() bool {
						written = barriersSoFar(t, p)
						return written > 0
					})
				}
				time.Sleep(life)
				p.KillAll()
				if held := barriersAfterKill(t, p); held < written {
					t.Errorf("the trace held %d calls before the kill, and %d after it", written, held)
				}
			})
		})
	}
	trials.Wait()
}

func await(t *testing.T, p *mpitest.Process, file string) {
	mpitest.Eventually(t, 50*time.Second, file, func() bool {
		_, err := os.Stat(filepath.Join(p.Dir, file))
		return err == nil
	})
}

func barriersSoFar(t *testing.T, p *mpitest.Process) (n int) {
	opened, err := trace.Open(p.Trace())
	mpitest.Must(t, err)
	defer opened.Close()
	for _, job := range opened.Jobs {
		n += barriers(t, job, 0) + barriers(t, job, 1)
	}
	return n
}

// barriersAfterKill checks that the trace is whole and invents no call, and returns how many it holds.
func barriersAfterKill(t *testing.T, p *mpitest.Process) (held int) {
	opened, err := trace.Open(p.Trace())
	mpitest.Must(t, err)
	defer opened.Close()
	if len(opened.Warnings) > 0 {
		t.Errorf("the trace is damaged: %v", opened.Warnings)
	}
	for rank := range int32(2) {
		diary, _ := os.ReadFile(filepath.Join(p.Dir, fmt.Sprint("diary.", rank))) // absent after an early kill
		times := strings.Fields(string(diary))
		for _, job := range opened.Jobs {
			n := barriers(t, job, rank)
			if n > len(times)+1 {
				t.Errorf("rank %d made at most %d calls, and the trace holds %d", rank, len(times)+1, n)
			}
			held += n
		}
	}
	return held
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
