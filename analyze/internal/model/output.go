package model

import "mpitrace/analyze/report"

// Output returns the last lines that the job wrote, the oldest first, if they were kept.
func (m *Model) Output() (lines []report.Quoted) {
	for _, line := range m.Job.Run.OutputOf(m.Job.ID) {
		lines = append(lines, report.Quoted(line))
	}
	return lines
}
