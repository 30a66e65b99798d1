package parts

import (
	"path/filepath"
	"reflect"
	"testing"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

// forms returns a recording as its parts, sealed, and merged from both.
func forms(t *testing.T, dir string) []string {
	sealed, merged := filepath.Join(t.TempDir(), "sealed"), filepath.Join(t.TempDir(), "merged")
	_, err := Seal(sealed, dir)
	mpitest.Must(t, err)
	_, err = Seal(merged, dir, sealed)
	mpitest.Must(t, err)
	return []string{dir, sealed, merged}
}

func TestARunAloneIsATrace(t *testing.T) {
	name := filepath.Join(t.TempDir(), "run.trace")
	run := trace.Run{Program: "mpirun", Start: 1, End: 2, Status: 127}
	mpitest.Must(t, WriteRun(name+layout.Suffix, &run))
	for _, path := range forms(t, name) {
		if opened := mustOpen(t, path); len(opened.Jobs) > 0 || len(opened.Warnings) > 0 || !reflect.DeepEqual(*opened.Run, run) {
			t.Errorf("%s is %+v", path, opened)
		}
	}
}

func TestAHostWithoutRanksIsKept(t *testing.T) {
	dir := t.TempDir()
	store := Create(dir, Options{Job: "j", Host: "h1", MaxTotalSize: 1 << 20})
	store.WriteNetwork(&trace.NetworkLog{To: 5})
	mpitest.Must(t, store.WriteState(&trace.Host{At: 5, Network: &trace.Network{At: 5}}))
	mpitest.Must(t, store.WritePulse(&trace.Pulse{At: 5, Snapshot: 5}))
	mpitest.Must(t, store.Close())
	if !openJob(t, dir).Running {
		t.Error("the job does not run, though its agent does")
	}
	for _, path := range forms(t, dir) {
		job, logs := openJob(t, path), 0
		for _, err := range job.Hosts[0].NetworkLogs() {
			mpitest.Must(t, err)
			logs++
		}
		if job.Size != 0 || job.Hosts[0].Network == nil || logs != 1 || job.Rank(0) != nil || job.Events(0).Next() != nil {
			t.Errorf("%s has %d logs, and the job %+v", path, logs, job)
		}
	}

	newAgent(t, dir, 1, Options{Job: "j", Host: "h2"}).tick(1).snapshot()
	for _, path := range forms(t, dir) {
		if job := openJob(t, path); len(job.Hosts) != 2 || job.Hosts[1].Name != "h1" || job.EventCount(1) != callsPerTick {
			t.Errorf("beside a host with a rank, %s has the job %+v", path, job)
		}
	}
}

func TestATraceMergedBeforeAnyHostJoinedFollowsItsOwnRun(t *testing.T) {
	name := filepath.Join(t.TempDir(), "run.trace")
	dir := name + layout.Suffix
	mpitest.Must(t, WriteRun(dir, &trace.Run{Start: 1}))
	merge(t, name, dir)
	newAgent(t, dir, 0, Options{Host: "h1"}).tick(1).snapshot()
	if len(mustOpen(t, name).Jobs) != 1 || !trace.MergedFrom(name, dir) {
		t.Error("the trace does not show the host that joined later")
	}
	mpitest.Must(t, WriteRun(dir, &trace.Run{Start: 9}))
	if len(mustOpen(t, name).Jobs) != 0 || trace.MergedFrom(name, dir) {
		t.Error("the trace shows the host of another run")
	}
}
