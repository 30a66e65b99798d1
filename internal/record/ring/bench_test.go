package ring

import (
	"testing"

	"mpitrace/shim/shm"
	"mpitrace/trace"
)

// BenchmarkDrain is the agent's cost of a call, up to its compressed chunk.
func BenchmarkDrain(b *testing.B) {
	b.Run("repeating", func(b *testing.B) { benchmarkDrain(b, false) })
	b.Run("a new tag each round", func(b *testing.B) { benchmarkDrain(b, true) })
}

func benchmarkDrain(b *testing.B, newTags bool) {
	const rounds = 20_000
	w := newWriter(b)
	w.define(3, message("MPI_Wait", 0, trace.NoPeer, 0, 0))
	for b.Loop() {
		b.StopTimer()
		for i := range uint64(rounds) {
			if newTags || i == 0 {
				w.define(1, message("MPI_Irecv", reversed, 0, int32(i), 8))
				w.define(2, message("MPI_Send", reversed, 0, int32(i), 8))
			}
			w.call(1, 20+i%7, 30+i%5, shm.TagBegin<<48|1)
			w.call(2, 20+i%3, 90+i%11)
			w.call(3, 20+i%2, 25+i%13, shm.TagEnd<<48|1)
		}
		b.StartTimer()
		w.reader.Drain()
	}
	must(b, w.reader.Err())
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(3*rounds*b.N), "ns/call")
}
