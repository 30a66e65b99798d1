package misuse

import (
	"slices"
	"strings"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// domain is the datatypes on which the standard defines an operation.
type domain struct {
	families []ledger.Family // none stands for the pairs
	words    string
}

var (
	integers = []ledger.Family{ledger.Signed, ledger.Unsigned, ledger.FortranInteger, ledger.Address}
	ordered  = domain{slices.Concat(integers, []ledger.Family{ledger.Float}), "integers and floating-point numbers"}
	numbers  = domain{slices.Concat(ordered.families, []ledger.Family{ledger.Complex}), "integers, and floating-point and complex numbers"}
	truths   = domain{[]ledger.Family{ledger.Signed, ledger.Unsigned, ledger.Logical}, "C's integers and logical types"}
	bitwise  = domain{slices.Concat(integers, []ledger.Family{ledger.Byte}), "integers and MPI_BYTE"}
	located  = domain{nil, "pairs of a value and an index, such as MPI_DOUBLE_INT"}

	domains = map[string]domain{
		"MPI_MAX": ordered, "MPI_MIN": ordered, "MPI_SUM": numbers, "MPI_PROD": numbers,
		"MPI_LAND": truths, "MPI_LOR": truths, "MPI_LXOR": truths, "MPI_BAND": bitwise, "MPI_BOR": bitwise, "MPI_BXOR": bitwise,
		"MPI_MINLOC": located, "MPI_MAXLOC": located,
	}
)

// unsuited says why an operation does not suit its call. Its zero value says that it does, or may.
type unsuited struct {
	section, demand, advice string
	// extension says that libraries commonly allow it, with the meaning that one would expect.
	extension bool
}

const predefinedOperations = "Predefined Reduction Operations"

func suitability(call *trace.Signature) unsuited {
	runs, oneSided := call.Data.Runs(), call.Func.Info().Class == calls.OneSided
	allowed, arithmetic := domains[call.Op]
	switch {
	case len(runs) == 0:
		return unsuited{}
	case oneSided && len(runs) > 1:
		return unsuited{"Accumulate Functions", "all basic elements of an accumulated datatype are of one predefined type", "Accumulate each type in a call of its own.", false}
	case !arithmetic && !oneSided:
		return unsuited{"Accumulate Functions", call.Op + " is for one-sided calls only", "Pass an operation that combines values, or use MPI_Bcast.", false}
	case !arithmetic:
		return unsuited{}
	case !oneSided && call.Type != nil && strings.Trim(strings.ReplaceAll(call.Type.Constructor, "dup", ""), "()") != "":
		return unsuited{predefinedOperations, "a predefined operation takes no derived datatype",
			"Pass the basic datatype with a larger count, or make an operation with MPI_Op_create.", len(runs) == 1}
	}
	name := runs[0].Name
	family, pair := ledger.FamilyOf(name), ledger.IsPair(name)
	if len(runs) > 1 || family == 0 && !pair || slices.Contains(allowed.families, family) || pair && allowed.families == nil {
		return unsuited{}
	}
	why := unsuited{section: predefinedOperations, demand: call.Op + " is defined for " + allowed.words,
		advice: "Pass a datatype for which the operation is defined, or make an operation with MPI_Op_create."}
	switch {
	case allowed.families == nil:
		why.section = "MINLOC and MAXLOC"
	case family == ledger.Character || family == ledger.Byte:
		why.extension, why.advice = true, "For small integers, pass MPI_SIGNED_CHAR or MPI_UNSIGNED_CHAR, and in Fortran MPI_INTEGER1."
	case slices.Contains(integers, family):
		why.extension = true
	}
	return why
}

func unsuitedReductions(m *model.Model, reductions []*ledger.Reduction) (findings []report.Finding) {
	type fault struct {
		line model.CallLine
		why  unsuited
	}
	for _, group := range model.GroupBy(reductions, func(r *ledger.Reduction) fault { return fault{m.LineOf(r.Call), suitability(r.Call)} }) {
		call := group[0].Call
		why := suitability(call)
		if why.section == "" {
			continue
		}
		f := report.Finding{Kind: report.TypeMismatch, Severity: report.Warning, Advice: []report.Statement{report.Text(why.advice)}}
		for _, r := range group {
			f.Culprits = report.RankSet(append(f.Culprits, r.Ranks...))
		}
		data := signatureOf(ledger.Data{Pattern: call.Data, Bytes: call.Bytes})
		if call.Type != nil {
			data = report.Say("a derived datatype (%s)", data)
		}
		f.Summary = report.Say("%s on %s%s applies %s to %s, for which it is not defined.", call.Func, report.Ranks(f.Culprits), m.At(call), report.Op(call.Op), data)
		f.Evidence = []report.Statement{report.Say("%s: %s", report.Ranks(f.Culprits), m.InFull(call)), report.Cite(why.section, why.demand)}
		f.Hosts = m.HostsOf(f.Culprits)
		detect.SetSignature(m, &f, call)
		rejected := slices.ContainsFunc(m.Job.Rank(f.Culprits[0]).Ledger.Rejected, func(r trace.Rejected) bool { return r.Call.SameLine(call) })
		switch victim := victimOf(m, f.Culprits, call); {
		case victim != nil && (!why.extension || rejectsOperation(victim)):
			blameDeath(m, &f, victim)
		case rejected:
			f.Evidence = append(f.Evidence, report.Text("the call returned an error"))
		case why.extension && inLibrary(m, call):
			continue
		case why.extension:
			f.Severity, f.Summary = report.Note, report.Say("%s This library allows it, and others may not.", f.Summary)
		}
		findings = append(findings, f)
	}
	return findings
}

func rejectsOperation(r *trace.Rank) bool {
	said := strings.ToLower(model.LibraryErrorOf(r).String())
	return strings.Contains(said, "mpi_op") || strings.Contains(said, "operation")
}
