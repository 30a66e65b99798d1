package report

import (
	"strings"

	"mpitrace/shim/calls"
)

// Entry is where the program entered a library, and reads "PETSc VecNorm". Either part may be empty.
type Entry struct{ Library, Function string }

func (e Entry) String() string { return strings.TrimSpace(e.Library + " " + e.Function) }

// Path leads from the user's line to an MPI call, and reads
// "log_residual (solve.py:7) → PETSc VecNorm → MPI_Allreduce", or as much of that as it has.
type Path struct {
	From Site
	Via  []Entry
	Func calls.Func // zero outside MPI
}

// Steps returns the words between the arrows.
func (p Path) Steps() (steps []string) {
	if p.From.Site != nil {
		steps = append(steps, p.From.String())
	}
	for _, entry := range p.Via {
		steps = append(steps, entry.String())
	}
	if p.Func != 0 {
		steps = append(steps, p.Func.String())
	}
	return steps
}

func (p Path) String() string { return strings.Join(p.Steps(), " → ") }

// CodeRules overrides whose code a file is, with two lists like $PATH. An absolute path stands for all
// below it, and any other for the paths that hold it as whole names. The longest that fits decides.
type CodeRules struct{ User, Library string }
