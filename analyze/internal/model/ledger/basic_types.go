package ledger

import (
	"cmp"
	"strings"

	"mpitrace/trace"
)

// Family is how a basic datatype's bytes are to be read.
type Family uint8

// The families. A name that is not listed here has none, and nothing is claimed of it.
const (
	Signed Family = 1 + iota
	Unsigned
	FortranInteger
	Address // the integers that all languages share
	Float
	Complex
	Logical
	Character
	Byte
)

var families = func() map[string]Family {
	all := map[string]Family{}
	for family, names := range map[Family]string{
		Signed:         "INT LONG SHORT LONG_LONG_INT SIGNED_CHAR INT8_T INT16_T INT32_T INT64_T",
		Unsigned:       "UNSIGNED UNSIGNED_LONG UNSIGNED_SHORT UNSIGNED_LONG_LONG UNSIGNED_CHAR UINT8_T UINT16_T UINT32_T UINT64_T",
		FortranInteger: "INTEGER INTEGER1 INTEGER2 INTEGER4 INTEGER8 INTEGER16",
		Address:        "AINT OFFSET COUNT",
		Float:          "FLOAT DOUBLE LONG_DOUBLE REAL DOUBLE_PRECISION REAL2 REAL4 REAL8 REAL16",
		Complex: "COMPLEX DOUBLE_COMPLEX COMPLEX4 COMPLEX8 COMPLEX16 COMPLEX32 C_COMPLEX C_DOUBLE_COMPLEX C_LONG_DOUBLE_COMPLEX " +
			"CXX_FLOAT_COMPLEX CXX_DOUBLE_COMPLEX CXX_LONG_DOUBLE_COMPLEX",
		Logical:   "LOGICAL LOGICAL1 LOGICAL2 LOGICAL4 LOGICAL8 LOGICAL16 C_BOOL CXX_BOOL",
		Character: "CHAR CHARACTER WCHAR",
		Byte:      "BYTE",
	} {
		for name := range strings.FieldsSeq(names) {
			all["MPI_"+name] = family
		}
	}
	return all
}()

var synonyms = map[string]string{"MPI_LONG_LONG": "MPI_LONG_LONG_INT", "MPI_C_FLOAT_COMPLEX": "MPI_C_COMPLEX"}

// pairs has the members of the datatypes of MPI_MINLOC and MPI_MAXLOC.
var pairs = map[string][2]string{
	"MPI_FLOAT_INT": {"MPI_FLOAT", "MPI_INT"}, "MPI_DOUBLE_INT": {"MPI_DOUBLE", "MPI_INT"}, "MPI_LONG_INT": {"MPI_LONG", "MPI_INT"},
	"MPI_SHORT_INT": {"MPI_SHORT", "MPI_INT"}, "MPI_LONG_DOUBLE_INT": {"MPI_LONG_DOUBLE", "MPI_INT"}, "MPI_2INT": {"MPI_INT", "MPI_INT"},
	"MPI_2REAL": {"MPI_REAL", "MPI_REAL"}, "MPI_2DOUBLE_PRECISION": {"MPI_DOUBLE_PRECISION", "MPI_DOUBLE_PRECISION"},
	"MPI_2INTEGER": {"MPI_INTEGER", "MPI_INTEGER"},
}

const sizeOfInt = 4

func canonical(name string) string { return cmp.Or(synonyms[name], name) }

// FamilyOf returns zero for MPI_PACKED, for a pair and for an unknown name.
func FamilyOf(name string) Family { return families[canonical(name)] }

// IsPair reports whether a datatype is one of those of MPI_MINLOC and MPI_MAXLOC.
func IsPair(name string) bool { return pairs[name][0] != "" }

// basicRuns spells out the pairs of a pattern. It returns nil if that would be too long.
func basicRuns(p trace.Pattern) (runs []trace.TypeRun) {
	for _, run := range p.Runs() {
		run.Name = canonical(run.Name)
		switch pair := pairs[run.Name]; {
		case !IsPair(run.Name):
			runs = append(runs, run)
		case run.Size <= sizeOfInt || run.Count > mostSteps && pair[0] != pair[1]:
			return nil
		case pair[0] == pair[1]:
			runs = append(runs, trace.TypeRun{Name: pair[0], Size: run.Size / 2, Count: 2 * run.Count})
		default:
			for range run.Count {
				runs = append(runs, trace.TypeRun{Name: pair[0], Size: run.Size - sizeOfInt, Count: 1}, trace.TypeRun{Name: pair[1], Size: sizeOfInt, Count: 1})
			}
		}
	}
	return runs
}
