package planted

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"mpitrace/internal/test/mpitest"
)

// Run records the program and returns the report. A program that hangs is ended after stallAfter.
func (p Program) Run(t mpitest.T, stallAfter string) *mpitest.Report {
	t.Helper()
	words := append([]string{p.library.Compile(t, source, "-O0", "-pthread")}, p.arguments()...)
	flags := []string{"--stall-after", stallAfter, "--kill-on-stall", fmt.Sprintf("--check=%t", p.check)}
	run := p.library.Mpirun(t, p.ranks, words...).Traced(t, flags...).Under("prlimit", "--core=0").Run(t)
	analysis := mpitest.Mpitrace(t, "analyze", "--json", run.Trace()).Run(t)
	if analysis.Status == 2 {
		return &mpitest.Report{Outcome: analysis.Stderr}
	}
	return analysis.Report(t)
}

// A Verdict says how well a report names a fault.
type Verdict string

// The verdicts.
const (
	Caught  Verdict = "caught"  // a finding of the right kind names the line
	Stopped Verdict = "stopped" // the library aborted, or crashed on a rule that the report cites, at the named line
	Missed  Verdict = "missed"
)

// Judge looks for the fault in the report.
func (p Program) Judge(report *mpitest.Report) Verdict {
	verdict := Missed
	for _, f := range report.Findings {
		named := slices.ContainsFunc(p.lines, func(line int) bool {
			return strings.Contains(f.Text(), fmt.Sprintf("%s:%d)", path.Base(source), line))
		})
		if named && slices.Contains(p.Kinds, f.Kind) {
			return Caught
		}
		if named && (f.Death == "library-abort" || f.Death == "crash" && strings.Contains(f.Text(), "the MPI standard")) {
			verdict = Stopped
		}
	}
	return verdict
}

// Alarmed reports whether the report on a twin finds fault with it, if only in a note.
func Alarmed(report *mpitest.Report) bool {
	return report.Outcome != "completed" || report.Find(Kinds...) != nil || report.Find("rejected-call", "unmatched-message", "unsafe-send") != nil ||
		slices.ContainsFunc(report.Findings, func(f *mpitest.Finding) bool { return f.Severity == "error" })
}
