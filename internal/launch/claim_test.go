package launch

import (
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"mpitrace/internal/parts"
)

func TestRecordingsThatStartTogetherGetNamesOfTheirOwn(t *testing.T) {
	output := filepath.Join(t.TempDir(), "run.trace")
	if err := os.WriteFile(output, []byte("earlier"), 0o600); err != nil {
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
		if names[c.output] || exists(c.output) || !exists(c.output+parts.Suffix) {
			t.Errorf("%s is shared, or not ready for a recording", c.output)
		}
		names[c.output] = true
		c.release()
	}
	if earlier, _ := filepath.Glob(filepath.Join(filepath.Dir(output), "run.*.trace")); len(earlier) != 1 {
		t.Errorf("the earlier trace is now %v", earlier)
	}
}
