package hang_test

import (
	"slices"
	"testing"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

const (
	petsc = " in /usr/lib/libpetsc.so.3"
	hdf5  = " in /usr/lib/libhdf5.so.103"
)

// hangUnder leaves a rank in a call, with a stack that begins at the caller of MPI.
func hangUnder(r *tracetest.Rank, call *tracetest.Call, stack ...string) *trace.Task {
	call.At(stack[0]).Hang()
	return r.Doing(trace.Computing, slices.Concat([]string{"opal_progress in /usr/lib/libopen-pal.so.40"}, stack)...)
}

func duplicate(j *tracetest.Job, site string, ranks ...int) *trace.Comm {
	c := j.Comm("", ranks...)
	c.Parent, c.Site = trace.World, j.Site(site)
	return c
}

func TestCallsOfLibraries(t *testing.T) {
	// The last rank is in one call and the others in another: a norm at line 7, or a barrier at line 9.
	norm := func(onLast bool, ranks ...int) func(*tracetest.Job) {
		return func(j *tracetest.Job) {
			inner := duplicate(j, "PetscCommDuplicate"+petsc+" <- main app.c:3", ranks...)
			for r := range j.All {
				if (r.ID == len(ranks)-1) == onLast {
					hangUnder(r, r.Allreduce(8).On(inner), "VecNorm_MPI"+petsc, "VecNorm"+petsc, "main app.c:7")
				} else {
					hangUnder(r, r.Barrier(), "main app.c:9")
				}
			}
		}
	}
	cleansUp := func(exception bool, stack ...string) func(*tracetest.Job) {
		return func(j *tracetest.Job) {
			hangUnder(j.Rank(0), j.Rank(0).Allreduce(8), "step app.c:20")
			hangUnder(j.Rank(1), j.Rank(1).Barrier(), stack...).Exception = exception
		}
	}
	mismatch, last := report.CollectiveMismatch, []int32{2}
	storytest.WantVerdicts(t, []storytest.Verdict{
		{Name: "an extra call", Size: 3, Tell: norm(true, 0, 1, 2), Kind: mismatch, Culprits: last, Waiting: []int32{0, 1},
			Phrases: []string{"VecNorm is collective", "leads only rank 2 to main (app.c:7)", "PETSc's duplicate of MPI_COMM_WORLD from app.c:3"}},
		{Name: "a skipped call", Size: 3, Tell: norm(false, 0, 1, 2), Kind: mismatch, Culprits: last, Waiting: []int32{0, 1},
			Phrases: []string{"VecNorm is collective", "takes rank 2 past main (app.c:7)"}},
		{Name: "no majority", Size: 2, Tell: norm(true, 0, 1), Kind: mismatch, Culprits: []int32{0, 1}, Phrases: []string{"VecNorm is collective"}},
		{Name: "the library's tags miss among the innocent", Size: 3, Tell: func(j *tracetest.Job) {
			inner := duplicate(j, "PetscCommDuplicate"+petsc, 0, 1, 2)
			j.Rank(0).Send(1, 5, 4).On(inner).At("scatter" + petsc)
			hangUnder(j.Rank(0), j.Rank(0).Recv(1, 7, 4).On(inner), "scatter"+petsc, "MatMult"+petsc, "main app.c:7")
			hangUnder(j.Rank(1), j.Rank(1).Recv(0, 6, 4).On(inner), "scatter"+petsc, "MatMult"+petsc, "main app.c:7")
			hangUnder(j.Rank(2), j.Rank(2).Allreduce(8).On(inner), "VecNorm_MPI"+petsc, "VecNorm"+petsc, "main app.c:9")
		}, Kind: mismatch, Culprits: last, Waiting: []int32{0, 1}, Phrases: []string{"MatMult is collective"}},
		{Name: "all at one line", Size: 3, Tell: func(j *tracetest.Job) {
			inner, file := duplicate(j, "H5FD_open"+hdf5, 0, 1, 2), object(j, trace.File, "out.h5", 0, 1, 2)
			for _, r := range []*tracetest.Rank{j.Rank(0), j.Rank(1)} {
				hangUnder(r, r.Barrier().On(inner), "sync_point"+hdf5, "H5Fclose"+hdf5, "main app.c:7")
			}
			hangUnder(j.Rank(2), j.Rank(2).Call("MPI_File_set_size").On(file), "truncate"+hdf5, "H5Fclose"+hdf5, "main app.c:7")
		}, Kind: mismatch, Culprits: last, Waiting: []int32{0, 1}, Phrases: []string{"All ranks are at that line", "dataset, group and attribute"}},
		{Name: "the user's own deadlock, with others behind it in a library", Size: 3, Tell: func(j *tracetest.Job) {
			j.Rank(0).Recv(1, 0, 4).At("main app.c:5").Hang()
			j.Rank(1).Recv(0, 0, 4).At("main app.c:5").Hang()
			hangUnder(j.Rank(2), j.Rank(2).Allreduce(8), "VecNorm_MPI"+petsc, "VecNorm"+petsc, "main app.c:7")
		}, Kind: report.Deadlock, Culprits: []int32{0, 1}, Waiting: last},
		{Name: "a destructor settles a tie", Size: 2, Tell: cleansUp(true, "Timer::~Timer app.c:5", "step app.c:21"),
			Kind: mismatch, Culprits: []int32{1}, Waiting: []int32{0}, Phrases: []string{"from a destructor during an exception"}},
		{Name: "a Fortran finalizer", Size: 2, Tell: cleansUp(false, "release app.f90:5", "__grids_MOD___final_grids_Grid app.f90:9"),
			Kind: mismatch, Culprits: []int32{1}, Waiting: []int32{0}, Phrases: []string{"from a finalizer"}},
	})
}
