package hang_test

import (
	"slices"
	"testing"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func TestCollectiveMismatches(t *testing.T) {
	oddOne := func(finish bool, call func(r *tracetest.Rank, odd bool) *tracetest.Call) func(*tracetest.Job) {
		return func(j *tracetest.Job) {
			for r := range j.All {
				if c := call(r, r.ID == 2); !finish {
					c.Hang()
				}
			}
			if finish {
				j.Finalize()
			}
		}
	}
	pick := func(odd bool) int {
		if odd {
			return 1
		}
		return 0
	}
	storytest.WantVerdicts(t, []storytest.Verdict{
		{Name: "an extra barrier that shows later", Size: 3, Tell: oddOne(false, func(r *tracetest.Rank, odd bool) *tracetest.Call {
			for range 40 + pick(odd) {
				r.Barrier().At("batches app.c:7")
			}
			if end := r.Barrier().At("end_phase app.c:9"); odd {
				return end
			}
			return r.Allreduce(4)
		}), Kind: report.CollectiveMismatch, Culprits: []int32{2}, Waiting: []int32{0, 1}, Call: "MPI_Allreduce",
			Phrases: []string{"diverged earlier, at MPI_Barrier at batches (app.c:7): rank 2 had called it 41 times, and rank 0 40 times"}},
		{Name: "root", Size: 3, Tell: oddOne(false, func(r *tracetest.Rank, odd bool) *tracetest.Call { return r.Bcast(2-pick(odd), 8) }),
			Kind: report.CollectiveMismatch, Culprits: []int32{2}, Waiting: []int32{0, 1}, Phrases: []string{"rank 2 names root 1 where ranks 0-1 name root 2"}},
		{Name: "size, by luck", Size: 3, Tell: oddOne(true, func(r *tracetest.Rank, odd bool) *tracetest.Call { return r.Bcast(0, int64(8+pick(odd))) }),
			Kind: report.CollectiveMismatch, Culprits: []int32{2}, Phrases: []string{"COMPLETED", "9 bytes", "by luck"}},
		{Name: "operation, by luck", Size: 3, Tell: oddOne(true, func(r *tracetest.Rank, odd bool) *tracetest.Call {
			return r.Allreduce(8).With(func(s *trace.Signature) { s.Op = []string{"MPI_SUM", "MPI_MAX"}[pick(odd)] })
		}), Kind: report.CollectiveMismatch, Culprits: []int32{2}, Phrases: []string{"rank 2 passes MPI_MAX"}},
		{Name: "order of non-blocking ones", Size: 3, Tell: oddOne(false, func(r *tracetest.Rank, odd bool) *tracetest.Call {
			names := []string{"MPI_Ibarrier", "MPI_Iallreduce"}
			return r.Wait(r.Call(names[pick(odd)]), r.Call(names[1-pick(odd)]))
		}), Kind: report.CollectiveMismatch, Culprits: []int32{2}, Waiting: []int32{0, 1}, Call: "MPI_Waitall"},
		{Name: "a skipped collective write", Size: 3, Tell: func(j *tracetest.Job) {
			file := object(j, trace.File, "out.dat", 0, 1, 2)
			j.Rank(0).Call("MPI_File_write_all").On(file).Hang()
			j.Rank(1).Call("MPI_File_write_all").On(file).Hang()
			storytest.InBarrier(j, 2)
		}, Kind: report.CollectiveMismatch, Culprits: []int32{2}, Waiting: []int32{0, 1}, Call: "MPI_File_write_all", Phrases: []string{"out.dat"}},
		{Name: "a last barrier on one rank", Size: 3, Tell: oddOne(false, func(r *tracetest.Rank, odd bool) *tracetest.Call {
			return r.Call([]string{"MPI_Finalize", "MPI_Barrier"}[pick(odd)])
		}), Kind: report.CollectiveMismatch, Culprits: []int32{2}, Waiting: []int32{0, 1}, Call: "MPI_Barrier"},
	})
}

func TestAFailedCollectiveIsReadBothWays(t *testing.T) {
	for _, c := range []struct {
		name     string
		after    func(*tracetest.Rank) // what rank 1 calls between its failure and the barriers
		mismatch bool
	}{
		{"it took its place", func(*tracetest.Rank) {}, false},
		{"it did not, and is made again", func(r *tracetest.Rank) { r.Allreduce(8) }, false},
		{"neither fits", func(r *tracetest.Rank) { r.Bcast(1, 8) }, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			j := tracetest.New(2)
			j.Rank(0).Allreduce(8)
			j.Rank(1).Allreduce(8).Fails(32)
			c.after(j.Rank(1))
			for r := range j.All {
				r.Barrier()
			}
			analysis, err := analyze.Job(j.Finalize().Build(t), analyze.Options{})
			if err != nil {
				t.Fatal(err)
			}
			findings := analysis.Findings
			has := func(kind report.Kind) bool {
				return slices.ContainsFunc(findings, func(f report.Finding) bool { return f.Kind == kind })
			}
			if has(report.CollectiveMismatch) != c.mismatch || !has(report.RejectedCall) {
				t.Errorf("got %+v", findings)
			}
		})
	}
}
