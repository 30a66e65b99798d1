package spool

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func walked(top string, paths ...string) (lines []string) {
	for e := range Walk(paths...) {
		line := strings.TrimPrefix(e.Path, top+"/")
		switch {
		case errors.Is(e.Err, ErrForeign):
			line += " foreign"
		case e.Err != nil:
			line += " unreadable"
		case e.Sealed:
			line += " sealed"
		case e.Parts:
			line += " parts"
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}

func TestWalkYieldsEachRecordingOnce(t *testing.T) {
	top, outside := t.TempDir(), t.TempDir()
	for _, name := range []string{
		"a.trace", "a.trace-old", "a.trace.parts/run", "a.trace.summary", "a.trace.output", ".a.trace.lock", ".mpitrace-123", "deep/er/killed.trace.parts/run",
		"pruned.trace.summary", "exec.trace", "exec.trace.0123456789ab.parts/run", "live.trace.0123456789ab.parts/run",
	} {
		write(t, filepath.Join(top, name), 0)
	}
	write(t, outside+"/secret.trace", 0)
	must(t, os.WriteFile(top+"/notes", []byte("text"), 0o600))
	must(t, os.Link(top+"/a.trace", top+"/z.trace"))
	must(t, syscall.Mkfifo(top+"/fifo.trace", 0o600))
	for link, target := range map[string]string{
		"link.trace": outside + "/secret.trace", "folder": outside, "deep/loop": top, "out.trace.parts": outside,
		"exec.trace.parts": top + "/exec.trace.0123456789ab.parts", "live.trace.parts": top + "/live.trace.0123456789ab.parts",
	} {
		must(t, os.Symlink(target, filepath.Join(top, link)))
	}
	want := []string{
		"a.trace sealed", "a.trace-old sealed", "deep/er/killed.trace.parts parts", "deep/loop foreign", "exec.trace sealed", "fifo.trace foreign",
		"folder foreign", "link.trace foreign", "live.trace.0123456789ab.parts parts", "notes foreign", "out.trace.parts foreign", "pruned.trace.summary",
	}
	if got := walked(top, top+"/deep", top+"/a.trace", top, top); !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
	want = []string{"deep/er/killed.trace.parts parts", "none unreadable"}
	if got := walked(top, top+"/deep/er/killed.trace", top+"/none"); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestWalkOfManyAndDeep(t *testing.T) {
	const many = 10_000
	top := t.TempDir()
	write(t, top+"/"+strings.Repeat("d/", 2*maxDepth)+"x.trace", 0)
	for n := range many {
		must(t, os.WriteFile(fmt.Sprintf("%s/%d.trace", top, n), nil, 0o600))
	}
	if got := walked(top, top); len(got) != many+1 || !strings.HasSuffix(got[many], "/d foreign") {
		t.Errorf("%d entries, the last %q", len(got), got[len(got)-1])
	}
	for range Walk(top, top+"/none") {
		break // a walk that went on would panic
	}
}

func TestWhatIsSwappedAfterTheWalkIsNotOpened(t *testing.T) {
	outside := t.TempDir()
	write(t, outside+"/x.trace", 0)
	for name, swap := range map[string]func(dir string) error{
		"a link":             func(dir string) error { return os.Symlink(outside+"/x.trace", dir+"/x.trace") },
		"a FIFO":             func(dir string) error { return syscall.Mkfifo(dir+"/x.trace", 0o600) },
		"a link to a folder": func(dir string) error { return errors.Join(os.Remove(dir), os.Symlink(outside, dir)) },
	} {
		top := t.TempDir()
		write(t, top+"/in/x.trace", 0)
		e := slices.Collect(Walk(top))[0]
		must(t, errors.Join(os.Remove(e.Path), swap(top+"/in")))
		_, summaryErr := e.OpenSummary()
		if _, err := e.OpenTrace(true); !errors.Is(err, ErrForeign) || !errors.Is(summaryErr, ErrForeign) {
			t.Errorf("%s: %v, %v", name, err, summaryErr)
		}
	}
}

func TestRunningGoesByTheLastWrite(t *testing.T) {
	spool := newSpool(t)
	unsealedJob(t, spool, "a-running", 0)
	unsealedJob(t, spool, "b-killed", time.Hour)
	sealedJob(t, spool, "c-sealed", 0)
	var got []bool
	for e := range Walk(spool) {
		got = append(got, e.Running(time.Now()))
	}
	if !slices.Equal(got, []bool{true, false, false}) {
		t.Error(got)
	}
}
