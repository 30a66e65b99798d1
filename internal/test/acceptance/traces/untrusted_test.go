package traces_test

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

// readers returns every command that reads a trace.
func readers(t *testing.T, path string) []mpitest.Cmd {
	var commands []mpitest.Cmd
	for _, args := range [][]string{
		{"analyze"}, {"analyze", "--json"}, {"top"}, {"dump"}, {"dump", "--json"}, {"compare", path}, {"merge", "-o", "merged.trace"},
		{"export", "--format", "html"}, {"export", "--format", "pprof"}, {"export", "--format", "perfetto"},
		{"export", "--format", "otlp", "-o", "spans.json"},
	} {
		commands = append(commands, mpitest.Mpitrace(t, args...).Arg(path))
	}
	return commands
}

func saved(t *testing.T, content []byte) string {
	path := filepath.Join(mpitest.Dir(t), "from a ticket.trace")
	mpitest.Must(t, os.WriteFile(path, content, 0o644))
	return path
}

func contentOf(t *testing.T, name string) []byte {
	content, err := os.ReadFile(kept(name))
	mpitest.Must(t, err)
	return content
}

func TestEveryCommandNamesWhatIsNoTrace(t *testing.T) {
	sound := contentOf(t, "hang")
	newer := slices.Clone(sound)
	newer[len(trace.Preamble)-2] = 99
	files := map[string]string{
		"is empty":          saved(t, nil),
		"not a trace":       saved(t, []byte("Dear support, my job hangs.\n")),
		"format version 99": saved(t, newer),
		"gzip":              saved(t, []byte(mpitest.Command("gzip", "-c", kept("hang")).OK(t).Stdout)),
		"text mode":         saved(t, bytes.ReplaceAll(sound, []byte("\n"), []byte("\r\n"))),
		"cut off":           saved(t, sound[:100]),
		"folder":            mpitest.Dir(t),
		"does not exist":    filepath.Join(mpitest.Dir(t), "run.trace"),
	}
	for _, cause := range slices.Sorted(maps.Keys(files)) {
		for _, command := range readers(t, files[cause]) {
			command.Run(t).WantStatus(t, 2).WantOutput(t, cause, filepath.Base(files[cause]))
		}
	}
}

func TestEveryCommandWarnsOfDamageAndGoesOn(t *testing.T) {
	sound := contentOf(t, "network-stall")
	changed := slices.Clone(sound)
	clear(changed[600:700]) // within the state of a host
	for warning, content := range map[string][]byte{"cut off": sound[:len(sound)*2/3], "damaged": changed} {
		path := saved(t, content)
		mpitest.Analyze(t, path).WantFirst(t, "network-stall").WantHost(t, "h1")
		for _, command := range readers(t, path) {
			if run := command.Run(t).WantOutput(t, warning); run.Status > 1 {
				t.Errorf("want what is intact from %v", run)
			}
		}
	}
}

// A few bytes can claim many ranks and many years. Memory is in proportion to the ranks, up to their limit.
func TestHugeClaimsStayWithinTimeAndMemory(t *testing.T) {
	const mostRanks, manyRanks, mostKiB, mostSeconds = 1 << 22, 100_000, 256 << 10, 5
	claiming := func(ranks int) string {
		opened, err := trace.Open(kept("hang"))
		mpitest.Must(t, err)
		defer opened.Close()
		content := []byte(trace.Preamble)
		for _, host := range opened.Jobs[0].Hosts {
			host.JobSize, host.At = ranks, 1<<59
			content, err = trace.AppendRecord(content, host, 0, 0)
			mpitest.Must(t, err)
		}
		return saved(t, content)
	}
	mpitest.Mpitrace(t, "analyze", claiming(mostRanks+1)).Run(t).WantStatus(t, 2).WantOutput(t, "limit")
	for _, command := range readers(t, claiming(manyRanks)) {
		run := command.Run(t)
		if run.Status > 1 || run.Usage.Maxrss > mostKiB || run.Usage.Utime.Sec > mostSeconds {
			t.Errorf("%v: status %d, %d KiB, %d s", command.Args, run.Status, run.Usage.Maxrss, run.Usage.Utime.Sec)
		}
	}
}

func TestNamesCannotControlTheTerminal(t *testing.T) {
	const name = "evil\x1b]0;title\x07\u009b2J\u202e\rname"
	lib := mpitest.MPICH4
	app := filepath.Join(mpitest.Dir(t), name)
	mpitest.Command("strip", "-o", app, lib.Compile(t, "examples/sendrecv.c")).OK(t)
	run := lib.Mpirun(t, 1, app, "1").With("UCX_LOG_FILE_TAG=" + name).Traced(t).OK(t)
	outputs := []string{run.Stderr}
	path := filepath.Join(mpitest.Dir(t), name)
	mpitest.Must(t, os.Rename(run.Trace(), path))
	for _, command := range slices.Concat(readers(t, path), readers(t, path+".missing")) {
		outputs = append(outputs, command.Run(t).Output())
	}
	for _, output := range outputs {
		if strings.ContainsFunc(output, func(r rune) bool { return !unicode.IsGraphic(r) && r != '\n' && r != '\t' }) {
			t.Errorf("the terminal got %q", output)
		}
	}
	if all := strings.Join(outputs, ""); !strings.Contains(all, "evil?]0;title") {
		t.Errorf("the name is nowhere in %q", all)
	}
}
