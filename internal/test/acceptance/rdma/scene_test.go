package rdma_test

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

var keepTraces = flag.String("keep-traces", "", "a folder to copy each job's trace and output to")

const testdata = "internal/test/acceptance/rdma/testdata/"

// A scene adds its jobs to the guest, waits in play until all scenes have, and then judges its own.
type scene struct {
	*testing.T
	guest *mpitest.Guest
}

func (s scene) play() { s.Parallel() }

// traffic returns a recorded job. It is never killed on a stall, since an emulated MPI_Init may
// last long enough to count as one.
func (s scene) traffic(args string) mpitest.Cmd {
	s.Helper()
	return mpitest.OverRDMA(s, mpitest.OpenMPI5.Compile(s, testdata+"traffic.c")).Arg(strings.Fields(args)...).
		Traced(s, "--stall-after", "4s", "--bpf", "off", "--sample", "0")
}

// unlisted keeps a job's agent from listing queue pairs.
func (s scene) unlisted(job mpitest.Cmd) mpitest.Cmd {
	s.Helper()
	return job.Under(mpitest.OpenMPI5.Compile(s, testdata+"unlisted.c"))
}

// add adds a job, and its fault as arguments of rdma.sh, if any. The fault comes once the ranks are connected.
func (s scene) add(job mpitest.Cmd, fault string, cues ...mpitest.Cue) mpitest.GuestJob {
	begin := mpitest.Cue{Text: "ranks are connected", Command: "touch go"}
	if fault != "" {
		begin.Command = mpitest.RDMA(fault) + " && touch go"
		defer s.guest.AsRoot(mpitest.RDMA("heal"))
	}
	return s.guest.Add(job, 0, append([]mpitest.Cue{begin}, cues...)...)
}

// endOn ends a job once the live diagnosis has a finding of that kind.
func endOn(kind string) mpitest.Cue { return mpitest.Cue{Text: "[" + kind + "]", Command: "kill $JOB"} }

// judge checks the report on a job, and again with its queue pairs hidden.
func (s scene) judge(job mpitest.GuestJob, check func(*testing.T, *mpitest.Report)) {
	s.Helper()
	output := job.Output(s)
	s.Log(output[max(len(output)-4000, 0):])
	if *keepTraces != "" {
		name := filepath.Join(*keepTraces, filepath.Base(s.Name())+"-"+filepath.Base(filepath.Dir(job.Trace())))
		mpitest.Must(s, os.WriteFile(name+".output", []byte(output), 0o644))
		mpitest.Command("cp", job.Trace(), name+".trace").OK(s)
	}
	if slices.Contains(strings.Split(output, "\n"), "timed out") {
		s.Error("the job timed out")
	}
	s.Run("as recorded", func(t *testing.T) { check(t, mpitest.Analyze(t, job.Trace())) })
	s.Run("queue pairs hidden", func(t *testing.T) { check(t, mpitest.Analyze(t, withoutQueuePairs(t, job.Trace()))) })
}

// withoutQueuePairs returns a copy of a trace, as if the kernel had listed none of the ranks' queue pairs.
func withoutQueuePairs(t *testing.T, path string) string {
	t.Helper()
	recorded, err := trace.Open(path)
	mpitest.Must(t, err)
	defer func() { mpitest.Must(t, recorded.Close()) }()
	later := []byte(trace.Preamble)
	for _, host := range recorded.Jobs[0].Hosts {
		host.At++ // of two snapshots, the later one counts
		host.Network.QueuePairs = nil
		later, err = trace.AppendRecord(later, host, 0, 0)
		mpitest.Must(t, err)
	}
	dir := mpitest.Dir(t)
	snapshots, hidden := filepath.Join(dir, "snapshots"), filepath.Join(dir, "hidden.trace")
	mpitest.Must(t, os.WriteFile(snapshots, later, 0o644))
	var merged bytes.Buffer
	_, err = trace.Merge(&merged, []layout.File{{Path: path}, {Path: snapshots}}, nil)
	mpitest.Must(t, err)
	mpitest.Must(t, os.WriteFile(hidden, merged.Bytes(), 0o644))
	if pairs := networkOf(t, hidden).QueuePairs; len(pairs) > 0 {
		t.Fatalf("the copy still has %v", pairs)
	}
	return hidden
}

func networkOf(t *testing.T, path string) *trace.Network {
	t.Helper()
	recorded, err := trace.Open(path)
	mpitest.Must(t, err)
	mpitest.Must(t, recorded.Close())
	return recorded.Jobs[0].Hosts[0].Network
}
