package parts

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

func TestRecordingGoesOnAfterItsPartsAreDeleted(t *testing.T) {
	for _, pattern := range []string{"out", "out/*", "out/*/*", "out/*/*/*", "out/*/*/history-*"} {
		root := t.TempDir()
		dir := filepath.Join(root, "out", "run.trace.parts")
		a := newAgent(t, dir, 0, Options{MakeFolders: true}).tick(2).snapshot()
		wantProblem(t, openJob(t, dir), "")
		doomed, _ := filepath.Glob(filepath.Join(root, pattern))
		for _, path := range doomed {
			mpitest.Must(t, os.RemoveAll(path))
		}
		if pattern == "out" {
			a.tend(0, 0, false)
			mpitest.Must(t, os.Mkdir(filepath.Dir(dir), folderMode))
		}
		job := openJob(t, a.snapshot().tick(3).snapshot().folder.path)
		if job.EventCount(0) != 3*callsPerTick {
			t.Errorf("after deleting %s there are %d events", pattern, job.EventCount(0))
		}
		wantProblem(t, job, "deleted during the run")
		expectCheckpoints(t, job)
	}
}

func TestLastWritesFollowAFolderThatWasMoved(t *testing.T) {
	out := filepath.Join(t.TempDir(), "out")
	a := newAgent(t, filepath.Join(out, "run.trace.parts"), 0, Options{MakeFolders: true})
	a.final = true
	a.tick(1).snapshot()
	mpitest.Must(t, os.Rename(out, out+"1"))
	a.tick(1).snapshot()
	mpitest.Must(t, os.Mkdir(out, folderMode))
	a.tick(1).snapshot()
	mpitest.Must(t, os.Remove(out))
	if job := openJob(t, out+"1"); job.EventCount(0) != 3*callsPerTick {
		t.Errorf("%d events", job.EventCount(0))
	}
}

func TestFolderStandsForItsOnlyTrace(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	mpitest.Must(t, os.WriteFile(in("notes.trace"), []byte("mine"), fileMode))
	newAgent(t, in("a.trace.parts"), 0, Options{}).tick(1).snapshot()
	openJob(t, dir)
	_, err := Seal(in("a.trace"), dir)
	mpitest.Must(t, err)
	if found, err := layout.Locate(dir); found != in("a.trace") {
		t.Errorf("found %q, %v", found, err)
	}
	_, err = Seal(in("b"), dir)
	mpitest.Must(t, err)
	if _, err := trace.Open(dir); err == nil || !strings.Contains(err.Error(), in("a.trace")+", "+in("b")) {
		t.Errorf("of two traces: %v", err)
	}
}

func TestRemoveLeavesAUsersFileAmongAPartsOwn(t *testing.T) {
	a := newAgent(t, t.TempDir(), 0, Options{}).tick(1).snapshot()
	mpitest.Must(t, os.WriteFile(filepath.Join(a.folder.path, "history-notes"), nil, fileMode))
	err := Remove(filepath.Dir(a.folder.path))
	if left, _ := os.ReadDir(a.folder.path); err == nil || len(left) != 1 {
		t.Errorf("%v is left, and the error is %v", left, err)
	}
}
