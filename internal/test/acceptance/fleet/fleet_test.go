// Package fleet_test proves "mpitrace fleet" on folders as people keep them.
package fleet_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"mpitrace/analyze/fleet"
	"mpitrace/analyze/report"
	"mpitrace/internal/spool"
	"mpitrace/internal/test/madefleet"
	"mpitrace/internal/test/mpitest"
)

func sumUp(t *testing.T, args ...string) *fleet.Result {
	t.Helper()
	result := new(fleet.Result)
	mpitest.Must(t, json.Unmarshal([]byte(mpitest.Mpitrace(t, "fleet", "--json").Arg(args...).Run(t).Report(t).JSON), result))
	return result
}

func TestRealTracesOfEveryShape(t *testing.T) {
	dir, lib := filepath.Join(mpitest.Dir(t), "my traces"), mpitest.OpenMPI4
	mpitest.Must(t, os.CopyFS(filepath.Join(dir, "old"), os.DirFS(mpitest.Path("testdata/traces"))))
	old := sumUp(t, dir)
	if old.Total.Jobs < 4 || old.Total.Hung < 2 || old.Total.Lost.Hang <= 0 || old.Skipped.Damaged+old.Skipped.Unreadable+old.Skipped.Unfinished > 0 {
		t.Fatalf("got %+v and %+v", old.Total, old.Skipped)
	}

	hang := lib.Mpirun(t, 3, lib.Compile(t, "testdata/cases/error_path_barrier.c"))
	sealed, err := os.ReadFile(hang.Traced(t, "--stall-after", "1s", "--kill-on-stall").Run(t).WantStatus(t, 124).Trace())
	mpitest.Must(t, err)
	damaged := append([]byte{}, sealed...)
	clear(damaged[100:200])
	for name, data := range map[string][]byte{
		"hang.trace": sealed, "old/copy": sealed, "damaged.trace": damaged, "notes.txt": []byte("notes"),
		"cut.trace": sealed[:len(sealed)/2], "arriving.trace": sealed[:len(sealed)/2],
	} {
		mpitest.Must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	mpitest.Must(t, os.Chtimes(filepath.Join(dir, "cut.trace"), time.Time{}, time.Now().Add(-time.Hour)))
	mpitest.Must(t, os.Chtimes(filepath.Join(dir, "arriving.trace"), time.Time{}, time.Now().Add(time.Hour)))
	mpitest.Must(t, syscall.Mkfifo(filepath.Join(dir, "pipe.trace"), 0o600))
	mpitest.Must(t, os.Symlink(".", filepath.Join(dir, "loop")))

	all := sumUp(t, dir)
	all.Skipped.Foreign -= old.Skipped.Foreign
	if want := "3 foreign, 2 damaged and 1 still being written"; all.Total.Jobs != old.Total.Jobs+1 || all.Copies != 1 || all.Skipped.String() != want {
		t.Errorf("got %+v, %d copies and %+v", all.Total, all.Copies, all.Skipped)
	}
	first := sumUp(t, "--program", "error_path_barrier*", "--since", "1h", "--user", spool.UserName(os.Geteuid()), dir).LookFirst
	if len(first) != 1 || first[0].Cause != "collective-mismatch" || first[0].Lost <= 0 {
		t.Fatalf("got %+v", first)
	}
	mpitest.Command("sh", "-c", string(first[0].Command)).With("PATH="+filepath.Join(mpitest.Prefix(t), "bin")+":"+os.Getenv("PATH")).
		Run(t).WantStatus(t, 1).WantOutput(t, "collective-mismatch")
}

func TestABadHostLeadsAReportThatFitsAScreen(t *testing.T) {
	const screen = 50
	dir, site := mpitest.Dir(t), madefleet.New(1, 1000, 64)
	site.Spoil(0.8, func(j *fleet.Job) { madefleet.Hang(j, report.NetworkStall, "n020") }, "n020")
	running := site.Add("ann", "ocean", 0, "n001")
	running.Outcome, running.Live = string(report.Running), true
	killed := site.Add("ann", "ocean", 0, "n001")
	killed.Outcome, killed.Live, killed.Expires = string(report.Running), true, killed.Started
	mpitest.Must(t, site.Write(dir))

	text := mpitest.Mpitrace(t, "fleet", "--worse-since", "15 March 2026", dir).Run(t).WantStatus(t, 1).
		WantOutput(t, "of 1,001 jobs", "Error: n020: ", "[suspect-host]", "preflight", "Look at first", "1 still being written", "1 job just stopped").Stdout
	if lines := strings.Count(text, "\n"); lines > screen {
		t.Errorf("%d lines:\n%s", lines, text)
	}
	if r := sumUp(t, "--host", "n[030-064]", dir); len(r.Findings) > 0 || r.FilteredOut == 0 || r.Total.Jobs == 0 {
		t.Errorf("got %s and %v", r.Summary, r.Findings)
	}
	mpitest.Mpitrace(t, "fleet", "--user", "nobody", "--html", "none.html", dir).OK(t).WantOutput(t, "no job passes the filters")
}

func TestAnothersFileIsItsOwnersWhateverItSays(t *testing.T) {
	mpitest.NeedRoot(t)
	const forger = 54321
	dir, site := mpitest.Dir(t), madefleet.New(1, 0, 0)
	for i := range 20 {
		madefleet.Hang(site.Add("user"+string(rune('a'+i)), "ocean", 0, "n1", "n2", "n3"), report.NetworkStall, "n2")
	}
	mpitest.Must(t, site.Write(dir))
	for _, j := range site.Jobs {
		mpitest.Must(t, os.Chown(filepath.Join(dir, j.Path), forger, forger))
	}
	if r := sumUp(t, dir); len(r.ByUser) != 1 || len(r.Suspects) != 1 || r.Suspects[0].OnlyUser != spool.UserName(forger) || r.HasError() {
		t.Errorf("got %+v and %+v", r.ByUser, r.Suspects)
	}
}

func TestWhatCannotBeDoneExitsWith2(t *testing.T) {
	dir := mpitest.Dir(t)
	for want, args := range map[string][]string{
		"name a spool":      {},
		"no such file":      {dir, dir + "/absent"},
		"there is no trace": {dir},
		"want a date":       {"--since", "01/02/2026", dir},
		"ends before":       {"--since", "1d", "--until", "2d", dir},
		"runs backwards":    {"--host", "n[9-1]", dir},
	} {
		mpitest.Mpitrace(t, "fleet").Arg(args...).Run(t).WantStatus(t, 2).WantOutput(t, want)
	}
}
