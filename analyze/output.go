package analyze

import (
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
)

// addOutput adds what the launcher left: its status, and the job's last lines.
func addOutput(m *model.Model, r *report.Report) {
	run := m.Job.Run
	if run == nil {
		return
	}
	r.KeptOutput, r.NoOutput = m.Output(), run.NoOutput
	if status, known := m.ExitStatus(); known {
		r.ExitStatus = &status
	}
}
