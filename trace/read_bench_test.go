package trace_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"mpitrace/internal/test/simulate"
	"mpitrace/trace"
)

// BenchmarkRead decodes a trace that is mostly history, and one that is mostly state.
func BenchmarkRead(b *testing.B) {
	for _, o := range []simulate.Options{{Ranks: 64, Hosts: 1, Calls: 2e6}, {Ranks: 5000, Hosts: 50}} {
		b.Run(fmt.Sprintf("ranks=%d", o.Ranks), func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "run.trace")
			if err := simulate.Write(path, o); err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				readWhole(b, path)
			}
			if info, err := os.Stat(path); err == nil {
				b.ReportMetric(float64(info.Size()), "file-bytes")
			}
		})
	}
}

func readWhole(b *testing.B, path string) {
	opened, err := trace.Open(path)
	if err != nil {
		b.Fatal(err)
	}
	defer opened.Close()
	job := opened.Jobs[0]
	for rank := range job.Ranks {
		for cursor := job.Events(rank.Rank); cursor.Next() != nil; {
		}
	}
}
