// Package site tests site mode: jobs that have the preload, and no command of mpitrace.
package site

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
)

const (
	rounds = "testdata/programs/rounds.c"
	stuck  = "examples/stuck.c"
)

// An installation is a copy of the product, with a configuration and a spool of its own.
type installation struct{ prefix, spool, home string }

// install writes the site's file, in which SPOOL stands for the spool.
func install(t *testing.T, conf string) installation {
	t.Helper()
	dir := mpitest.Dir(t)
	in := installation{filepath.Join(dir, "opt"), filepath.Join(dir, "the spool"), mpitest.Dir(t)}
	mpitest.Command("sh", "-ec", `mkdir -p "$0/etc" "$0/share"; cp -r "$2" "$0/share/mpitrace"; install -d -m 3773 "$3"
		cp -rl "$1/bin" "$1/lib" "$0" || cp -r "$1/bin" "$1/lib" "$0"; chmod -R a+rX "$0/share"`,
		in.prefix, mpitest.Prefix(t), mpitest.Path("packaging/site"), in.spool).OK(t)
	write(t, in.path("etc/mpitrace.conf"), strings.ReplaceAll(conf, "SPOOL", in.spool))
	return in
}

func (in installation) path(name string) string { return filepath.Join(in.prefix, name) }

// env keeps the configuration of whoever runs the tests away.
func (in installation) env() []string { return []string{"XDG_CONFIG_HOME=" + in.home} }

func (in installation) preloaded(job mpitest.Cmd) mpitest.Cmd {
	return job.With(in.env()...).With("LD_PRELOAD=" + in.path("lib/mpitrace/libmpitrace-preload.so"))
}

// traces returns where the traces of the batch jobs that match are, or will be.
func (in installation) traces(job string) []string {
	folders, _ := filepath.Glob(filepath.Join(in.spool, "*", job+".????????????"))
	for i := range folders {
		folders[i] = filepath.Join(folders[i], "job.trace")
	}
	return folders
}

// wantCompleted checks that a batch job left so many traces, each of a healthy job.
func (in installation) wantCompleted(t *testing.T, job string, count, ranks int) {
	t.Helper()
	traces := in.traces(job)
	if len(traces) != count {
		t.Fatalf("the spool has %q, want %d traces", traces, count)
	}
	for _, trace := range traces {
		if r := mpitest.Analyze(t, trace).WantOutcome(t, "completed"); r.Ranks != ranks || r.Calls == 0 {
			t.Errorf("want the calls of %d ranks in %v", ranks, r)
		}
	}
}

// write replaces a file, and so leaves alone what it was linked to.
func write(t *testing.T, path, text string) {
	t.Helper()
	mpitest.Must(t, os.RemoveAll(path))
	mpitest.Must(t, os.WriteFile(path, []byte(text), 0o755))
}

func wantOnly(t *testing.T, run *mpitest.Result, stdout string) {
	t.Helper()
	if run.Status != 0 || run.Stdout != stdout || run.Stderr != "" {
		t.Errorf("want only %q of %v", stdout, run)
	}
	mpitest.Eventually(t, 20*time.Second, "the job's processes to end", func() bool { return len(run.PIDs()) == 0 })
}
