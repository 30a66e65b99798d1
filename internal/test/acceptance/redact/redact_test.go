// Package redact_test checks "mpitrace redact" on real jobs, and what it refuses to write.
package redact_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

const secret = "zanzibar"

const script = `from mpi4py import MPI
import ctypes, os
world = MPI.COMM_WORLD.Dup()
world.Set_name("zanzibar")
def zanzibar_step():
    os.write(1, b"zanzibar results\n")
    world.Barrier()
    if world.rank == 1: END
    world.Barrier()
zanzibar_step()
`

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	mpitest.Must(t, err)
	return data
}

var packedInPage = regexp.MustCompile(`H4sI[\w+/=]+`)

// unpacked returns a file with all that gzip hides in it.
func unpacked(data []byte) []byte {
	streams := [][]byte{data}
	for _, packed := range packedInPage.FindAll(data, -1) {
		stream, _ := base64.StdEncoding.DecodeString(string(packed))
		streams = append(streams, stream)
	}
	for _, stream := range streams {
		if r, err := gzip.NewReader(bytes.NewReader(stream)); err == nil {
			plain, _ := io.ReadAll(r)
			data = append(data, plain...)
		}
	}
	return data
}

// allViews returns a trace's bytes, and all that the commands make of it.
func allViews(t *testing.T, path string) map[string][]byte {
	t.Helper()
	views, dir := map[string][]byte{"the trace": tracetest.Decompressed(t, path)}, t.TempDir()
	for _, command := range []string{"analyze", "analyze --json", "dump", "dump --json"} {
		views[command] = []byte(mpitest.Mpitrace(t, strings.Fields(command)...).Arg("--with-output", path).Run(t).Stdout)
	}
	for _, format := range []string{"html", "otlp", "perfetto", "pprof", "otf2", "prometheus"} {
		mpitest.Mpitrace(t, "export", "--format", format, "-o", filepath.Join(dir, format), path).OK(t)
	}
	mpitest.Must(t, filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			views[strings.TrimPrefix(file, dir)] = unpacked(read(t, file))
		}
		return err
	}))
	return views
}

func TestRealJobs(t *testing.T) {
	for _, c := range []struct{ name, end, kind string }{
		{"hang", `open(os.environ["UCX_LOG_FILE"] + ".fifo")`, "rank-outside-mpi"},
		{"crash", "ctypes.string_at(0)", "rank-exited"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), secret+" project")
			mpitest.Must(t, os.Mkdir(dir, 0o755))
			program := filepath.Join(dir, secret+".py")
			mpitest.Must(t, os.WriteFile(program, []byte(strings.Replace(script, "END", c.end, 1)), 0o644))
			mpitest.Command("mkfifo", "log.fifo").In(dir).OK(t)
			run := mpitest.OpenMPI4.Mpirun(t, 2, "/usr/bin/python3", program, "--key="+secret).In(dir).
				With("UCX_LOG_FILE="+dir+"/log", "USER="+secret+"user", "LOGNAME="+secret+"user").
				Traced(t, "--stall-after", "2s", "--kill-on-stall").Under("sh", "-c", `exec "$@" >job.log 2>&1`, "sh").Run(t)
			original := read(t, run.Trace())
			if !bytes.Contains(tracetest.Decompressed(t, run.Trace()), []byte(secret+" results")) {
				t.Fatalf("the trace lacks the output:\n%s", read(t, dir+"/job.log"))
			}

			copied := filepath.Join(t.TempDir(), "public.trace")
			mpitest.Mpitrace(t, "redact", "--symbols", "-o", copied, run.Trace()).OK(t).WantOutput(t, "the same: ", c.kind, "by rank 1")
			mpitest.Analyze(t, copied).WantFirst(t, c.kind).WantCulprits(t, 1)
			for name, view := range allViews(t, copied) {
				if len(view) == 0 && !strings.HasPrefix(name, "/otf2/") || bytes.Contains(bytes.ToLower(view), []byte(secret)) || bytes.Contains(view, []byte("TestRealJobs")) {
					t.Errorf("%s is empty, or has a secret", name)
				}
			}
			// This machine's name may be as short or common as to turn up anywhere.
			recorded, err := trace.OpenState(copied)
			mpitest.Must(t, err)
			defer recorded.Close()
			if h := recorded.Jobs[0].Hosts[0]; h.Name != "host1" && h.Name != "localhost" && !strings.HasPrefix(h.Name, "host1.") || h.Pulse.Host != h.Name {
				t.Errorf("the host is %q, and that of its pulse %q", h.Name, h.Pulse.Host)
			}
			if !bytes.Equal(original, read(t, run.Trace())) {
				t.Error("the trace has changed")
			}
		})
	}
}

func TestOnlyAnEarlierCopyIsReplaced(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	redact := func(args ...string) *mpitest.Result { return mpitest.Mpitrace(t, "redact").Arg(args...).In(dir).Run(t) }
	original := read(t, mpitest.Path("testdata/traces/v1-hang.trace"))
	taken := map[string][]byte{"run.trace": original, "other.trace": original, "notes.txt": []byte("mine")}
	for name, content := range taken {
		mpitest.Must(t, os.WriteFile(in(name), content, 0o600))
	}
	mpitest.Must(t, os.Symlink("notes.txt", in("link")))
	mpitest.Must(t, os.Symlink("nowhere", in("dangling")))
	mpitest.Must(t, os.CopyFS(in("killed.trace.parts"), os.DirFS(mpitest.Path("testdata/traces/v2-killed.trace.parts"))))

	for output, said := range map[string]string{
		"run.trace": "being read", "other.trace": "it exists", "notes.txt": "it exists", "link": "it exists", "dangling": "it exists",
		".": "not a folder", "none/x": "there is no folder", "-": "name of a file",
	} {
		redact("-o", output, "run.trace").WantStatus(t, 2).WantOutput(t, said)
	}
	redact("-o", "killed.trace.parts/x", "killed.trace").WantStatus(t, 2).WantOutput(t, "being read")
	redact("-o", "x", "notes.txt").WantStatus(t, 2).WantOutput(t, "not a trace")
	redact("run.trace").WantStatus(t, 2).WantOutput(t, "-o")

	redact("-o", "copy.trace", "run.trace").WantStatus(t, 0).WantOutput(t, "Replaced", "Kept", "--symbols", "the same: hung")
	redact("-o", "copy.trace", "copy.trace").WantStatus(t, 2).WantOutput(t, "being read")
	// A file system without extended attributes can't tell an earlier copy.
	if again := redact("-o", "copy.trace", "killed.trace"); again.Status != 0 {
		again.WantOutput(t, "it exists")
	}
	for name, content := range taken {
		if !bytes.Equal(read(t, in(name)), content) {
			t.Errorf("%s has changed", name)
		}
	}
	if left, _ := filepath.Glob(in(".mpitrace-*")); left != nil {
		t.Errorf("drafts are left: %v", left)
	}
}
