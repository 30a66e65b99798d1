package compare_test

import (
	"encoding/json"
	"strconv"
	"testing"

	"mpitrace/internal/test/mpitest"
)

func TestScalingOfASerialPart(t *testing.T) {
	program := mpitest.OpenMPI4.Compile(t, "internal/test/acceptance/compare/testdata/amdahl.c")
	run := func(ranks, serial, parallel int) string {
		return record(t, mpitest.OpenMPI4.Mpirun(t, ranks, program, strconv.Itoa(serial), strconv.Itoa(parallel)))
	}
	one, two := run(1, 1000, 100), run(2, 1000, 100)
	found := mpitest.Mpitrace(t, "scaling", "--json", two, one).Run(t).Report(t)
	var result struct {
		Mode   string
		Points []struct {
			LeftOut string `json:"left_out"`
		}
	}
	mpitest.Must(t, json.Unmarshal([]byte(found.JSON), &result))
	if result.Points[0].LeftOut == "lacked cores" || result.Points[1].LeftOut == "lacked cores" {
		found.WantNone(t, "poor-scaling") // the right answer on a busy machine
		return
	}
	if f := found.WantFirst(t, "poor-scaling").WantText(t, "amdahl.c"); f.Call != "MPI_Bcast" || result.Mode != "strong" {
		t.Errorf("want strong scaling and the code before MPI_Bcast in %v", found)
	}

	mpitest.Compare(t, one, two).WantNone(t, "regression").WantFirst(t, "poor-scaling")
	mpitest.Mpitrace(t, "compare", one, two).OK(t).WantOutput(t, "LIMITED", "mpitrace scaling")
	mpitest.Mpitrace(t, "scaling", two, two).Run(t).WantStatus(t, 2).WantOutput(t, "two numbers of ranks")
	mpitest.Mpitrace(t, "scaling", "--json", run(1, 0, 2400), run(2, 0, 2400)).Run(t).Report(t).WantNone(t, "poor-scaling")
}
