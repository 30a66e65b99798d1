package textreport_test

import (
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/term"
	"mpitrace/internal/present/textreport"
)

// crowded has more of everything than a screen holds, and control characters in all of its text.
func crowded() *report.Report {
	const name = "a\x1b[2J\r\u202eb"
	r := &report.Report{Program: name, Outcome: report.Hung, Ranks: 100_000, Seconds: 10, Problems: []string{name}}
	var ranks []int32
	for rank := range int32(50_000) {
		ranks = append(ranks, 2*rank)
	}
	lines := slices.Repeat([]string{name}, 100)
	for range 100 {
		r.Places = append(r.Places, report.Place{Ranks: ranks, Activity: report.InCall, Call: "MPI_Recv", Detail: name, Site: strings.Repeat(name, 5)})
		r.Findings = append(r.Findings, report.Finding{Kind: report.Deadlock, Severity: report.Error, Summary: report.Text(name), Evidence: report.Texts(lines), Advice: report.Texts(lines),
			Stacks: slices.Repeat([]report.Stack{{Ranks: ranks, Frames: lines}}, 10)})
	}
	return r
}

func wantPrintable(t *testing.T, lines []string) {
	t.Helper()
	for _, line := range lines {
		if strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsGraphic(r) }) {
			t.Errorf("a control character in %q", line)
		}
	}
}

func TestVerdictIsBoundedAndSafe(t *testing.T) {
	var text strings.Builder
	if err := textreport.Verdict(&text, crowded()); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(text.String(), "\n")
	if wantPrintable(t, lines); len(lines) > 30 {
		t.Errorf("the verdict has %d lines", len(lines))
	}
}

func TestLiveFitsTheTerminal(t *testing.T) {
	lines := textreport.Live(term.Style{Columns: 80}, crowded(), nil)
	wantPrintable(t, lines)
	for _, line := range lines {
		if utf8.RuneCountInString(line) > 80 {
			t.Errorf("too wide: %s", line)
		}
	}
}

func TestALocationIsNeverCutOrBroken(t *testing.T) {
	const line = "exchange_halo (boundary_conditions.f90:118)"
	r := &report.Report{Outcome: report.Hung, Stalled: true, Ranks: 2, Places: []report.Place{
		{Ranks: []int32{0}, Activity: report.InCall, Call: "MPI_Neighbor_alltoallv", Detail: "8 B on MPI_COMM_WORLD", UserSite: line},
		{Ranks: []int32{1}, Activity: report.Outside, Site: strings.Repeat("nested::", 100) + "run (mesh.cc:9)"},
	}, Findings: []report.Finding{{Severity: report.Error, Summary: report.Text("waiting for rank 1, which computes in " + line + ".")}}}
	for columns := 60; columns < 130; columns++ {
		lines := textreport.Live(term.Style{Columns: columns}, r, nil)
		text := strings.Join(lines, "\n")
		tooWide := slices.ContainsFunc(lines, func(line string) bool { return utf8.RuneCountInString(line) > columns })
		if tooWide || strings.Count(text, line) != 2 || !strings.Contains(text, "(mesh.cc:9)") {
			t.Fatalf("in %d columns:\n%s", columns, text)
		}
	}
}

func TestLiveRates(t *testing.T) {
	at := func(seconds float64, calls uint64) *report.Report {
		return &report.Report{Outcome: report.Running, Ranks: 2, Seconds: seconds,
			Functions: []report.Function{{Name: "MPI_Send", Calls: calls, Bytes: 1000 * calls, Seconds: seconds / 2}}}
	}
	text := strings.Join(strings.Fields(strings.Join(textreport.Live(term.Style{}, at(12, 9000), at(10, 1000)), " ")), " ")
	if want := "MPI_Send 4,000 4.0 MB/s 25%"; !strings.Contains(text, want) {
		t.Errorf("%q is not in %q", want, text)
	}
}
