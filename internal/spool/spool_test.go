package spool

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"mpitrace/trace/layout"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSpool(t *testing.T) string {
	dir := t.TempDir()
	must(t, syscall.Chmod(dir, 0o3773))
	return dir
}

func claim(t *testing.T, spool, name string) Job {
	t.Helper()
	job, err := Claim(spool, name, "0123456789ab", false)
	must(t, err)
	return job
}

func write(t *testing.T, path string, size int) {
	t.Helper()
	noise := make([]byte, size) // takes room where files are compressed, too
	_, _ = rand.Read(noise)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, append([]byte(layout.Magic), noise...), 0o600))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func TestModesHoldUnderAnyUmask(t *testing.T) {
	for _, mask := range []int{0, 0o022, 0o077, 0o277} {
		spool := newSpool(t)
		before := syscall.Umask(mask)
		private, privateErr := Claim(spool, "a", "1", false)
		shared, sharedErr := Claim(spool, "b", "1", true)
		summaryErr := private.WriteSummary([]byte("x"))
		if left := syscall.Umask(before); left != mask || privateErr != nil || sharedErr != nil || summaryErr != nil {
			t.Fatalf("umask %o is now %o: %v, %v, %v", mask, left, privateErr, sharedErr, summaryErr)
		}
		for path, want := range map[string]uint32{
			filepath.Dir(private.folder): 0o2750, private.folder: 0o2750, private.Parts(): 0o2700, shared.Parts(): 0o2750,
			private.Trace() + layout.SummarySuffix: 0o640,
		} {
			var stat syscall.Stat_t
			if must(t, syscall.Stat(path, &stat)); stat.Mode&0o7777 != want {
				t.Errorf("umask %o: %s has mode %o, want %o", mask, path, stat.Mode&0o7777, want)
			}
		}
	}
}

func TestOneRankThatDoesNotShareDecides(t *testing.T) {
	for _, words := range [][]bool{{true, false}, {false, true}} {
		spool := newSpool(t)
		for i, share := range words {
			job, err := Claim(spool, "a", "1", share)
			if must(t, err); IsShared(job.Parts()) != (i == 0 && share) {
				t.Errorf("%v: wrong after rank %d", words, i)
			}
		}
	}
}

func TestASpoolWithoutAGroupSharesNothing(t *testing.T) {
	spool := t.TempDir()
	must(t, syscall.Chmod(spool, 0o700))
	job, err := Claim(spool, "a", "1", true)
	must(t, err)
	if info, _ := os.Stat(filepath.Dir(job.folder)); info.Mode().Perm() != 0o700 || IsShared(job.Parts()) {
		t.Errorf("the user's folder has mode %v", info.Mode())
	}
}

func TestUnsafeSpoolsAreRefused(t *testing.T) {
	open := t.TempDir()
	must(t, syscall.Chmod(open, 0o2777))
	write(t, filepath.Join(open, "file"), 0)
	for dir, want := range map[string]string{open: "3773", open + "/file": "not a folder", open + "/none": "no such file"} {
		if _, err := Claim(dir, "a", "1", false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", dir, err, want)
		}
	}
}

func TestRanksAgreePastTakenNames(t *testing.T) {
	spool, bait, names := newSpool(t), t.TempDir(), userNames(os.Geteuid())
	must(t, os.Symlink(bait, filepath.Join(spool, names[0])))
	must(t, syscall.Mkfifo(filepath.Join(spool, names[1]), 0o666))
	must(t, os.Mkdir(filepath.Join(spool, names[2]), 0o700))
	must(t, os.Chmod(filepath.Join(spool, names[2]), 0o777))
	want := filepath.Join(spool, names[3], "___my_job.0123456789ab")
	var ranks sync.WaitGroup
	for range 32 {
		ranks.Go(func() {
			if job, err := Claim(spool, "../my job", "0123456789ab", false); err != nil || job.folder != want {
				t.Errorf("a rank got %s: %v", job.folder, err)
			}
		})
	}
	ranks.Wait()
	must(t, os.Remove(filepath.Join(spool, names[0])))
	late := claim(t, spool, "../my job")
	if found, ok := JobAt(late.Trace()); late.folder != want || !ok || found != late {
		t.Errorf("once the first name was free again, a rank got %s", late.folder)
	}
	if leaked, _ := os.ReadDir(bait); len(leaked) > 0 {
		t.Errorf("the link's target holds %v", leaked)
	}
	if _, ok := JobAt(filepath.Join(bait, traceName)); ok {
		t.Error("a plain folder counts as a job's")
	}
}

func TestAJobHasAPlaceThoughAllNumbersAreTaken(t *testing.T) {
	spool := newSpool(t)
	for _, name := range userNames(os.Geteuid()) {
		write(t, filepath.Join(spool, name), 0)
	}
	own := fmt.Sprintf("%s/%d.0123456789ab", spool, os.Geteuid())
	if job := claim(t, spool, "a"); filepath.Dir(job.folder) != own {
		t.Errorf("the job is in %s", job.folder)
	}
}

func TestParseAge(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "90d": 90 * day, " 2 Weeks ": 14 * day, "1.5h": 90 * time.Minute, "1y": 365 * day} {
		if got, err := ParseAge(text); err != nil || got != want {
			t.Errorf("%q is %v: %v", text, got, err)
		}
	}
	for _, text := range []string{"", "90", "6m", "-1d", "d", "nan d", "inf d", "1e9y", "1,5d"} {
		if got, err := ParseAge(text); err == nil {
			t.Errorf("%q is taken as %v", text, got)
		}
	}
}

// age dates a folder's files back.
func age(t *testing.T, dir string, by time.Duration) {
	t.Helper()
	when := time.Now().Add(-by)
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return err
		}
		return os.Chtimes(path, when, when)
	}))
}
