package trace

import (
	"math/rand/v2"
	"testing"
)

type countingSink struct{ bytes int }

func (*countingSink) Stretch() int                    { return 0 }
func (s *countingSink) Append(chunk []byte, _ uint64) { s.bytes += len(chunk) }

// BenchmarkRecordPingPong includes compression, of times with about the noise of a real ping-pong.
func BenchmarkRecordPingPong(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 1))
	const mask = 1<<17 - 1
	noise := make([]Time, mask+1)
	for i := range noise {
		noise[i] = Time(random.ExpFloat64() * 40)
	}
	turns := []*Call{transfer("MPI_Send", OpSend, 1, 0, 8), transfer("MPI_Recv", OpRecv, 1, 0, 8)}
	var sink countingSink
	r := NewRecorder(1, 0, &sink)
	now := Time(1e12)
	b.ResetTimer()
	for i := range b.N {
		enter := now + 20 + noise[2*i&mask]/16
		now = enter + 80 + Time(i%2*400) + noise[(2*i+1)&mask]
		r.Add(turns[i%2], enter, now, 1)
	}
	r.Flush()
	b.ReportMetric(float64(sink.bytes)/float64(b.N), "B/event")
}
