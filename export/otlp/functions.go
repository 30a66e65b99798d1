package otlp

import (
	"go.opentelemetry.io/otel/attribute"

	"mpitrace/export/internal/digest"
	"mpitrace/trace"
)

// showsFunctionOf picks the samples of main threads, in ranks that have a lane to themselves.
func (p *plan) showsFunctionOf(s *trace.Sample) bool {
	return !s.Worker && len(p.laneOf[s.Rank].ranks) == 1
}

// addFunctions puts the functions that ran outside MPI between the calls of their ranks.
func (b *builder) addFunctions(stretches []digest.Stretch) {
	for i := range stretches {
		f := &stretches[i]
		lane := b.laneOf[f.Rank].span
		from := min(max(f.From, lane.from), lane.to)
		s := b.start(lane, f.Name(), from, min(max(f.To, from), lane.to))
		s.SetAttributes(attributes("mpitrace.", f.Facts())...)
		s.SetAttributes(attribute.String("code.function.name", digest.Text(f.Function.Name)))
	}
}
