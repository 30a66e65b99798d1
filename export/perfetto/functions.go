package perfetto

import (
	"fmt"

	"mpitrace/export/internal/digest"
)

// functions gives each sampled thread a track with the functions that it ran outside MPI.
func (p *writer) functions(stretches []digest.Stretch) {
	named := map[int]bool{}
	for i := range stretches {
		s := &stretches[i]
		on := p.track(int(s.Rank), -2-s.TID)
		if !named[on.Thread] {
			name := "functions (sampled)"
			if s.Worker {
				name = fmt.Sprintf("functions of TID %d (sampled)", s.TID)
			}
			named[on.Thread] = true
			p.name("thread", on.Process, on.Thread, name)
		}
		p.slice(on, "function", s.Name(), s.From, s.To, args(s.Facts()))
	}
}
