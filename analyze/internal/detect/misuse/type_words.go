package misuse

import (
	"fmt"
	"strings"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
)

// runsShown bounds the members of a struct that are spelt out.
const runsShown = 6

// signatureOf reads "3 x MPI_INT" or "2 x {MPI_INT, 3 x MPI_DOUBLE}".
func signatureOf(d ledger.Data) report.Statement {
	runs := d.Pattern.Runs()
	if len(runs) == 0 {
		return report.Say("%s", report.Bytes(d.Bytes))
	}
	var size int64
	var parts []string
	for i, run := range runs {
		switch size += run.Size * run.Count; {
		case i == runsShown:
			parts = append(parts, "...")
		case i > runsShown:
		case run.Count == 1:
			parts = append(parts, run.Name)
		default:
			parts = append(parts, fmt.Sprintf("%d x %s", run.Count, run.Name))
		}
	}
	unit := strings.Join(parts, ", ")
	if len(runs) > 1 {
		unit = "{" + unit + "}"
	}
	if d.Bytes%size != 0 {
		return report.Say("%s of %s", report.Bytes(d.Bytes), report.Text(unit))
	}
	return report.Say("%s x %s", report.Number(d.Bytes/size), report.Text(unit))
}

var differences = map[ledger.Difference]struct {
	severity        report.Severity
	outcome, advice string
}{
	ledger.Renamed: {report.Note, "The values lie alike in memory here, so no harm is done.",
		"For a program that is right with any compiler and library, name the same datatype at both ends."},
	ledger.Untyped: {report.Note, "The bytes are copied unchanged, which works while both ends lay them out alike.",
		"Name the same datatype at both ends: MPI_BYTE matches only MPI_BYTE."},
	ledger.OtherSign: {report.Warning, "Negative and very large values change.",
		"Give both buffers the same type, and name its datatype at both ends."},
	ledger.AsCharacters: {report.Warning, "The bytes are copied unchanged, and not converted.",
		"Name the same datatype at both ends. For raw memory, that is MPI_BYTE."},
	ledger.TooLong: {report.Error, "The rest does not fit.",
		"Make the receiving count and datatype at least as large as the sending ones."},
	ledger.OtherType: {report.Error, "MPI converts nothing, so the values that arrive are wrong.",
		"Give both buffers the same type, and name its datatype at both ends. To convert, copy the values before or after the call."},
}

// describeClash gives a clash its words and severity.
func describeClash(m *model.Model, c *ledger.Clash) report.Finding {
	meaning, info := differences[c.Difference], c.To.Call.Func.Info()
	f := report.Finding{Kind: report.TypeMismatch, Severity: meaning.severity, Advice: []report.Statement{report.Text(meaning.advice)}}
	sent, room := signatureOf(c.From.Data), signatureOf(c.To.Data)
	f.Evidence = []report.Statement{
		report.Say("%s: %s, as %s", report.Ranks(c.From.Ranks), m.InFull(c.From.Call), sent),
		report.Say("%s: %s, as %s", report.Ranks(c.To.Ranks), m.InFull(c.To.Call), room),
	}
	section, demand := "Type Matching Rules", "a send and its receive name the same basic datatypes, in the same order"
	if c.Difference == ledger.TooLong {
		section, demand = "Blocking Receive", "a message is no longer than the receive buffer"
	}
	switch info.Class {
	case calls.OneSided:
		from, to := "origin", "target"
		if ledger.Fetches(c.To.Call) {
			from, to = to, from
		}
		f.Summary = report.Say("%s on %s%s moves %s at the %s into %s at the %s.",
			c.To.Call.Func, report.Ranks(c.To.Ranks), m.At(c.To.Call), sent, report.Text(from), room, report.Text(to))
		f.Evidence = []report.Statement{report.Say("%s: %s", report.Ranks(c.To.Ranks), m.InFull(c.To.Call))}
		section, demand = "Communication Calls", "origin and target match as a send and its receive do, with no truncation"
	case calls.Collective:
		one, many := "expects", "expect"
		if c.To.Call.Op != "" {
			one, many = "passes", "pass"
		}
		f.Summary = report.Say("in %s%s, %s %s where %s %s.", c.To.Call.Func, m.At(c.To.Call),
			report.Subject(c.To.Ranks, one, many), room, report.Subject(c.From.Ranks, "passes", "pass"), sent)
		if f.Severity == report.Error && m.LineOf(c.From.Call) != m.LineOf(c.To.Call) {
			f.Advice = append(f.Advice, report.Text("If these two lines are not meant to pair up, look for a collective that only some ranks call."))
		}
		section, demand = "Collective Communication", "the type signatures of what is sent and what is received are equal"
	default:
		f.Summary = report.Say("%s %s%s, and %s %s%s.", report.Subject(c.From.Ranks, "sends", "send"), sent, m.At(c.From.Call),
			report.Subject(c.To.Ranks, "receives", "receive"), room, m.At(c.To.Call))
	}
	if c.Difference == ledger.OtherType && c.From.Bytes > c.To.Bytes {
		meaning.outcome = "MPI converts nothing, and the data does not fit."
	}
	f.Summary = report.Say("%s %s", f.Summary, report.Text(meaning.outcome))
	if c.Offset > 0 {
		f.Evidence = append(f.Evidence, report.Say("after %s of data, %s meets %s", report.Bytes(c.Offset), report.Text(c.Sent), report.Text(c.Expected)))
	}
	f.Evidence = append(f.Evidence, report.Cite(section, demand))
	return f
}
