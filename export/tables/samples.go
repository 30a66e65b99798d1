package tables

import (
	"cmp"
	"time"

	"mpitrace/analyze/frames"
	"mpitrace/export/internal/digest"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

type sample struct {
	*trace.Sample
	at         time.Duration
	host, site string
	function   frames.Function
	stack      []string
}

var samples = define("samples", true, []field[sample]{
	{"rank", Integer, func(s *sample) cell { return integer(s.Rank) }},
	{"tid", Integer, func(s *sample) cell { return integer(s.TID) }},
	{"worker", Boolean, func(s *sample) cell { return boolean(s.Worker) }},
	{"host", Text, func(s *sample) cell { return text(s.host) }},
	{"at_ns", Integer, func(s *sample) cell { return integer(s.at) }},
	{"weight_ns", Integer, func(s *sample) cell { return integer(s.Weight) }},
	{"state", Text, func(s *sample) cell { return text(cmp.Or(s.State, "running")) }},
	{"call", Text, func(s *sample) cell { return text(s.In.String()).when(s.In != 0) }},
	{"site", Text, func(s *sample) cell { return text(s.site).when(s.Site != 0) }},
	{"function", Text, func(s *sample) cell { return text(digest.Text(s.function.Name)) }},
	{"library", Text, func(s *sample) cell { return text(digest.Text(s.function.Library)) }},
	{"syscall", Text, func(s *sample) cell { return text(digest.Text(s.Syscall)) }},
	{"file", Text, func(s *sample) cell { return text(digest.Text(s.File)) }},
	{"python_late", Boolean, func(s *sample) cell { return boolean(s.PythonLate) }},
	{"stack", Text, func(s *sample) cell { return list(s.stack, betweenPhrases) }},
})

func (w *Writer) addSamples(job *digest.Job) (notices []string) {
	if !w.wants(&samples.Table) {
		return nil
	}
	site, name := memo(job.SiteName), memo(func(f *frames.Frame) string { return digest.Text(f.String()) })
	var row sample
	var held, taken time.Duration
	notices = job.Samples(func(at time.Duration, s *trace.Sample) {
		row = sample{Sample: s, at: at, host: job.HostName(s.Rank), site: site(s.Site), stack: row.stack[:0]}
		if s.In == 0 {
			row.function, _ = job.Running(s)
		}
		for _, frame := range job.Frames.OfStack(s.Stack) {
			row.stack = append(row.stack, name(frame))
		}
		held += s.Weight
		samples.add(w, &row)
	})
	if job.Timed() {
		return notices
	}
	job.SampleSums(func(s *trace.Sample) { taken += s.Weight })
	if taken-held > taken/100 { // weights are rounded in the history
		notices = append(notices, "the trace's history has samples for "+words.Duration(held)+" of the "+words.Duration(taken)+" that were sampled")
	}
	return notices
}
