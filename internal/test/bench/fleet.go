package main

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"mpitrace/analyze/fleet"
	"mpitrace/internal/test/madefleet"
	"mpitrace/internal/test/mpitest"
)

func benchFleet(b *bench) {
	const jobs = 10_000
	for _, size := range []struct {
		hosts int
		what  string
	}{{256, "10,000 jobs, 256 hosts"}, {8192, "10,000 jobs, 8,192 hosts"}} {
		dir, site, bad := mpitest.Dir(b), madefleet.New(1, jobs, size.hosts), madefleet.Host(size.hosts/3)
		site.Spoil(0.5, func(j *fleet.Job) { madefleet.Die(j, bad) }, bad)
		mpitest.Must(b, site.Write(dir))
		timeFleet(b, size.what, dir).WantFirst(b, "suspect-host").WantHost(b, bad)
		b.cleanUp()
	}

	old, err := os.ReadFile(mpitest.Path("testdata/traces/v1-hang.trace"))
	mpitest.Must(b, err)
	dir := mpitest.Dir(b)
	for _, j := range madefleet.New(1, jobs, 4).Jobs {
		mpitest.Must(b, os.WriteFile(filepath.Join(dir, j.Path), old, 0o600))
	}
	timeFleet(b, "10,000 with no summary", dir)
}

func timeFleet(b *bench, what, dir string) *mpitest.Report {
	// A child's peak memory starts at its parent's, so that is reset.
	debug.FreeOSMemory()
	mpitest.Must(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
	run := mpitest.Mpitrace(b, "fleet", "--json", "--html", "fleet.html", "--worse-since", "2026-03-20", dir).Within(5 * time.Minute).Run(b)
	cost := analysis{run.Report(b), run.Elapsed.Seconds(), float64(run.Usage.Maxrss) / 1024}
	b.row(cost.seconds < 10 && cost.peakMiB < 256, what, "under 10 s and 256 MiB", "%s", cost.cost())
	return cost.Report
}
