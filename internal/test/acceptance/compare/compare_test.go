// Package compare_test proves "mpitrace compare" and config-mismatch on real jobs.
package compare_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
)

// record returns the trace of a job that must succeed.
func record(t *testing.T, job mpitest.Cmd) string {
	t.Helper()
	return job.Traced(t).OK(t).Trace()
}

func modesOf(t *testing.T, report *mpitest.Report) (fast, slow []int) {
	t.Helper()
	var result struct {
		Distribution struct{ Modes []struct{ Runs []int } }
	}
	mpitest.Must(t, json.Unmarshal([]byte(report.JSON), &result))
	return result.Distribution.Modes[0].Runs, result.Distribution.Modes[1].Runs
}

func oneWay(t *testing.T, lab *mpitest.Lab) mpitest.Cmd {
	t.Helper()
	return lab.Mpirun(t, mpitest.OpenMPI4, 2, mpitest.OpenMPI4.Compile(t, "examples/sendrecv.c"), "1024", "10", "oneway")
}

func TestTwoBandwidthsByChance(t *testing.T) {
	const enough = 8
	lab := mpitest.NewLab(t, 2, 1)
	lab.Fault(t, "lottery", "h2", 0)
	// Links of 50 and 16 MB/s are further apart than a busy machine scatters the runs on either.
	for host, device := range map[string]string{"h2": "eth0", "sw": "h2r0"} {
		lab.Exec(host, "tc", "class", "change", "dev", device, "classid", "1:2", "htb", "rate", "128mbit", "burst", "128k", "cburst", "128k", "quantum", "60000").OK(t)
	}
	job := oneWay(t, lab)
	// The program's own figure says which link a run drew.
	var fast, slow []string
	for runs := 0; len(fast) < enough || len(slow) < enough; runs++ {
		run := job.Traced(t).OK(t)
		var rate float64
		if _, err := fmt.Sscan(run.Stdout, &rate); err != nil || runs > 80 {
			t.Fatalf("%d fast and %d slow runs, then %v", len(fast), len(slow), run)
		}
		if rate > 28 {
			fast = append(fast, run.Trace())
		} else {
			slow = append(slow, run.Trace())
		}
	}
	all := slices.Concat(fast, slow)
	report := mpitest.Compare(t, all...)
	if f := report.WantFirst(t, "bimodal").WantText(t, "MB/s", "No recorded fact separates them"); f.Call != "MPI_Sendrecv" {
		t.Errorf("want MPI_Sendrecv in %v", f)
	}
	// A run that the machine disturbed may look slow to the program alone.
	if found, _ := modesOf(t, report); len(found) < len(fast) || len(found) > len(fast)+len(slow)/2 || found[len(fast)-1] != len(fast)-1 {
		t.Errorf("want the first %d runs in the fast mode, got %v", len(fast), found)
	}
	shown := mpitest.Mpitrace(t, "compare", "--html", "runs.html").Arg(all...).OK(t).WantOutput(t, "two modes", "█")
	if page, err := os.ReadFile(filepath.Join(shown.Dir, "runs.html")); !strings.Contains(string(page), "two modes") {
		t.Errorf("want the finding in the page: %v", err)
	}

	mpitest.Compare(t, fast...).WantNone(t, "bimodal")
	mpitest.Compare(t, fast[0], fast[1]).WantNone(t, "regression")
}

func TestTwoBandwidthsByRail(t *testing.T) {
	lab := mpitest.NewLab(t, 2, 2)
	lab.Fault(t, "slow", "h2", 0, "400mbit")
	lab.Fault(t, "slow", "h2", 1, "100mbit")
	job := oneWay(t, lab)
	var traces []string
	for i := range 10 {
		traces = append(traces, record(t, job.With(fmt.Sprint("LAB_IFACES=eth", i%2))))
	}
	report := mpitest.Compare(t, traces...)
	report.WantFirst(t, "bimodal").WantText(t, "OMPI_MCA_btl_tcp_if_include: eth0 in the fast runs; eth1 in the slow ones", "rails")
	if _, slow := modesOf(t, report); !slices.Equal(slow, []int{1, 3, 5, 7, 9}) {
		t.Errorf("slow runs %v", slow)
	}
}

func TestSecondRailStopsHelping(t *testing.T) {
	lab := mpitest.NewLab(t, 2, 2)
	for rail := range 2 {
		lab.Fault(t, "slow", "h1", rail, "200mbit")
		lab.Fault(t, "slow", "h2", rail, "200mbit")
	}
	for lib, flags := range map[*mpitest.Library][]string{
		mpitest.OpenMPI4: {"--mca", "btl_tcp_bandwidth_eth0", "100000", "--mca", "btl_tcp_bandwidth_eth1", "1"},
		mpitest.MPICH5:   {"-env", "UCX_MAX_RNDV_RAILS", "1"},
	} {
		t.Run(lib.Name, func(t *testing.T) {
			app := []string{lib.Compile(t, "examples/sendrecv.c"), "4096", "15"}
			before := record(t, lab.Mpirun(t, lib, 2, app...).With("LAB_IFACES=eth0,eth1"))
			after := record(t, lab.Mpirun(t, lib, 2, slices.Concat(flags, app)...).With("LAB_IFACES=eth0,eth1"))
			mpitest.Compare(t, before, after).WantFirst(t, "regression").
				WantText(t, "MPI_Sendrecv of 4 MiB at main (sendrecv.c:", flags[1]+" changed: not set → "+flags[2], "eth0, eth1 → eth0")
			mpitest.Compare(t, after, before).WantNone(t, "regression")
		})
	}
}

func TestSlowAlltoallwAfterAChangeOfLibrary(t *testing.T) {
	run := func(lib *mpitest.Library, env ...string) string {
		// Every call is strided, and lasts several time slices.
		return record(t, lib.Mpirun(t, 2, lib.Compile(t, "examples/alltoallw.c"), "1", "16384", "50", "alone").With(env...))
	}
	// In small fragments a message would need both ranks to have a core again and again.
	before := run(mpitest.OpenMPI4, "OMPI_MCA_btl_vader_max_send_size=4194304", "OMPI_MCA_btl_vader_segment_size=33554432")
	after := run(mpitest.MPICH4)
	f := mpitest.Compare(t, before, after).WantFirst(t, "regression").WantText(t, "library changed: Open MPI 4.", "→ MPICH 4.")
	if f.Call != "MPI_Alltoallw" {
		t.Errorf("want MPI_Alltoallw in %v", f)
	}
	mpitest.Mpitrace(t, "compare", before, after).OK(t).WantOutput(t, "SLOWER", "MPI_Alltoallw", "library")
}

func TestInput(t *testing.T) {
	lib := mpitest.MPICH4
	job := lib.Mpirun(t, 1, lib.Compile(t, "examples/sendrecv.c"), "1")
	one, text := record(t, job), filepath.Join(mpitest.Dir(t), "some notes")
	mpitest.Must(t, os.WriteFile(text, []byte("not a trace, only some notes"), 0o644))
	mpitest.Compare(t, one, one).WantNone(t, "regression")
	mpitest.Mpitrace(t, "compare", one).Run(t).WantStatus(t, 2).WantOutput(t, "two runs")
	mpitest.Mpitrace(t, "compare", one, text).Run(t).WantStatus(t, 2).WantOutput(t, "some notes")
	mpitest.Mpitrace(t, "compare", "--html", one, one, one).Run(t).WantStatus(t, 2).WantOutput(t, "won't write")
	mpitest.Mpitrace(t, "compare").Arg(slices.Repeat([]string{one}, 100)...).OK(t).WantOutput(t, "100 runs")

	line := strings.Join(job.Args, " ") + ";"
	script := record(t, mpitest.Command("sh", "-c", strings.Repeat(line, 3)).With(job.Env...))
	mpitest.Mpitrace(t, "compare", script).OK(t).WantOutput(t, "3 runs")
}
