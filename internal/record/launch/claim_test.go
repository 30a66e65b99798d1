package launch

import (
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

func TestRecordingsThatStartTogetherGetNamesOfTheirOwn(t *testing.T) {
	output := filepath.Join(t.TempDir(), "run.trace")
	if err := os.WriteFile(output, []byte(trace.Preamble), 0o600); err != nil {
		t.Fatal(err)
	}
	claims := make([]*claim, 16)
	var starts sync.WaitGroup
	for i := range claims {
		starts.Go(func() {
			var err error
			if claims[i], err = claimOutput(output, "", io.Discard); err != nil {
				t.Error(err)
			}
		})
	}
	starts.Wait()
	if t.Failed() {
		return
	}
	names := map[string]bool{}
	for _, c := range claims {
		if names[c.output] || exists(c.output) || !exists(c.output+layout.Suffix) {
			t.Errorf("%s is shared, or not ready for a recording", c.output)
		}
		names[c.output] = true
		c.release()
	}
	if earlier, _ := filepath.Glob(filepath.Join(filepath.Dir(output), "run.*.trace")); len(earlier) != 1 {
		t.Errorf("the earlier trace is now %v", earlier)
	}
}

func TestWhatWeDidNotWriteKeepsItsName(t *testing.T) {
	file := func(content string) func(string) error {
		return func(path string) error { return os.WriteFile(path, []byte(content), 0o600) }
	}
	link := func(path string) error { return os.Symlink("elsewhere", path) }
	for _, c := range []struct {
		name string
		make func(string) error
	}{
		{"run.trace", file("")}, {"run.trace", file(trace.Preamble[:3])}, {"run.trace", file("my notes on the run")}, {"run.trace", link},
		{"run.trace.parts", file("mine")}, {"run.trace.parts", link}, {"run.trace.parts", func(path string) error { return os.Mkdir(path, 0o700) }},
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, c.name)
		mpitest.Must(t, c.make(path))
		before, _ := os.Lstat(path)
		claimed, err := claimOutput(filepath.Join(dir, "run.trace"), "", io.Discard)
		mpitest.Must(t, err)
		claimed.release()
		if after, _ := os.Lstat(path); !os.SameFile(before, after) || filepath.Base(claimed.output) != "run.1.trace" {
			t.Errorf("beside %s of mode %v and %d bytes, the trace is %s", c.name, before.Mode(), before.Size(), claimed.output)
		}
	}
}
