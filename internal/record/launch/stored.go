package launch

import (
	"path/filepath"

	"mpitrace/internal/record/parts"
	"mpitrace/internal/spool"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

// publish stores the summaries of the recording's jobs.
func (s *session) publish(all []trace.Summary) {
	s.summaries = all
	_ = parts.WriteSummaries(filepath.Join(s.recording.Parts, layout.SummaryFile), all) // sealing reports a disk that takes nothing
	if job, spooled := spool.JobAt(s.output); spooled {
		_ = job.WriteSummaries(all)
	}
}
