package launch

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/internal/record/parts"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

// Merge seals parts and traces into one trace. An earlier trace of that name is moved aside,
// unless it is among the inputs. Any other file keeps its name.
func Merge(output string, inputs []string, messages io.Writer) error {
	var sources []string
	for _, input := range inputs {
		sources = append(sources, partsWithin(input)...)
	}
	if info, err := os.Stat(output); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("cannot write %s: it is a folder, pipe or device", output)
	}
	// Nothing is touched until the inputs have proved good.
	sumUp := func(t *trace.Trace) []trace.Summary { return summariesWithin(mergeAllowance, t, report.CodeRules{}) }
	draft, warnings, err := parts.MergeDraft(output, sumUp, sources...)
	if err != nil {
		return err
	}
	defer os.Remove(draft)
	t, err := trace.OpenState(draft)
	if err != nil {
		return err
	}
	defer t.Close()
	if len(t.Jobs) == 0 {
		return fmt.Errorf("%s: no MPI rank was recorded there", words.List(inputs))
	}
	if output, err = placeMerged(draft, output, inputs, messages); err != nil {
		return err
	}
	for _, warning := range warnings {
		say(messages, "warning: %s", warning)
	}
	for _, job := range t.Jobs {
		describeMerged(job, output, messages)
	}
	return nil
}

func placeMerged(draft, output string, inputs []string, messages io.Writer) (string, error) {
	isInput := func(input string) bool {
		located, _ := layout.Locate(input)
		return sameFile(located, output)
	}
	if isTrace(output) && slices.ContainsFunc(inputs, isInput) {
		return output, os.Rename(draft, output)
	}
	why := takenError("has just been written")
	if exists(output) {
		if err := moveAside(output, []string{""}, messages); err != nil && !errors.As(err, &why) {
			return "", err
		}
	}
	return place(draft, output, why, messages)
}

func describeMerged(job *trace.Job, output string, messages io.Writer) {
	if job.Preflight() != nil {
		say(messages, "%s has the preflight", output)
		return
	}
	missing := missingRanks(job)
	say(messages, "%s has job %s: %s on %s", output, job.ID, words.Count(job.Size-len(missing), "rank"), words.Count(len(job.Hosts), "host"))
	if job.Running {
		say(messages, "the job still runs, and the merged trace shows it as of this moment")
	}
	if len(missing) > 0 {
		say(messages, "warning: it lacks %s", words.Ranks(missing))
	}
}

// partsWithin returns the parts folders that were gathered into a folder, as by "scp -r", or else
// the path itself.
func partsWithin(path string) []string {
	var found []string
	for _, pattern := range []string{"*", "*/*", "*/*/*"} {
		matches, _ := fs.Glob(os.DirFS(path), pattern+layout.Suffix)
		for _, match := range matches {
			found = append(found, filepath.Join(path, match))
		}
	}
	if len(found) == 0 || strings.HasSuffix(filepath.Clean(path), layout.Suffix) {
		found = append(found, path)
	}
	return found
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}
