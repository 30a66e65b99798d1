// Package exporttest has the made jobs that the formats are tested on.
package exporttest

import (
	"path/filepath"
	"testing"
	"time"

	"mpitrace/analyze"
	"mpitrace/export"
	"mpitrace/internal/test/simulate"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

// Source analyses a job.
func Source(t testing.TB, job *trace.Job) export.Source {
	t.Helper()
	report, err := analyze.Job(job, analyze.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return export.Source{Job: job, Report: report}
}

// Simulated analyses a simulated job.
func Simulated(t testing.TB, options simulate.Options) export.Source {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.trace")
	if err := simulate.Write(path, options); err != nil {
		t.Fatal(err)
	}
	opened, err := trace.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = opened.Close() })
	return Source(t, opened.Jobs[0])
}

// Story returns a job of two hosts in which a little of everything happens. Rank 0 sends 200 small
// messages, of which 10 overflow. It computes for a second, and sends 1 KiB that rank 1 has waited
// for from any source. At 1.5 s its connection times out, while both hang in a broadcast.
func Story() *tracetest.Job {
	job := tracetest.New(2).OnHosts(2)
	sender, receiver := job.Rank(0), job.Rank(1)
	for i := range 200 {
		if send := sender.Send(1, 1, 8).At("warm_up solver.c:10"); i/10 == 5 {
			send.Lost()
		}
		receiver.Recv(0, 1, 8).At("warm_up solver.c:11")
	}
	sender.Barrier()
	receiver.Barrier()
	sender.Compute(time.Second).Send(1, 7, 1024).At("solve solver.c:20")
	receiver.Recv(trace.AnySource, trace.AnyTag, 4096).At("solve solver.c:21")
	for r := range job.All {
		r.Bcast(0, 150<<20).At("load_mesh solver.c:118").Hang()
	}
	host := job.Host(0)
	from, to := host.Time(time.Second), host.Time(2*time.Second)
	host.NetworkLogs = []*trace.NetworkLog{{
		From: from, To: to,
		Events:  []trace.NetworkEvent{{At: (from + to) / 2, Kind: trace.NetTimeout, Rank: 0, Count: 3}},
		Traffic: []trace.DeviceBytes{{Device: "eth0", From: from, To: to, Sent: 5000}},
	}}
	return job
}

// Sampled returns a job with samples. Rank 0 computes for 2 s, beside a thread that does for 1 s, and
// then syncs a file for 1 s. Rank 1 waits for each, in a library that it has called from Python.
func Sampled() *tracetest.Job {
	const norm, main = "VecNorm in /usr/lib/libpetsc.so", "main app.c:9"
	job := tracetest.New(2)
	busy, idle := job.Rank(0), job.Rank(1)
	busy.RunBeside(1, time.Second, "kernel grid.c:70")
	busy.Run(2*time.Second, "smooth grid.c:40", main)
	busy.Allreduce(8).At(norm)
	busy.Run(time.Second, "fsync in /lib/libc.so.6", "save io.c:7", main).Blocked("fsync", "/scratch/out")
	busy.Allreduce(8).At(norm)
	for _, caller := range []string{"converged solve.py:7", "report solve.py:20"} {
		idle.Allreduce(8).At(norm).Under("opal_progress in /usr/lib/libopen-pal.so", norm, caller)
	}
	return job.Finalize()
}
