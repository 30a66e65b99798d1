package traces_test

import (
	"path/filepath"
	"testing"
	"time"

	"mpitrace/internal/record/agent"
	"mpitrace/internal/record/attach"
	"mpitrace/internal/test/mpitest"
	"mpitrace/shim/config"
	"mpitrace/trace"
)

func TestEveryReaderSaysThatATraceHasNoRanks(t *testing.T) {
	for _, size := range []int{0, 4} {
		dir := mpitest.Dir(t)
		parts, merged := filepath.Join(dir, "hosts.trace.parts"), filepath.Join(dir, "merged.trace")
		host, err := agent.Observe(t.Context(), agent.Observation{
			Recording: config.Recording{StallAfter: time.Second, BPF: "off"}, Job: "job", JobSize: size, Pulses: 1,
		})
		mpitest.Must(t, err)
		mpitest.Must(t, attach.WriteParts(parts, []*trace.Host{host}))
		mpitest.Mpitrace(t, "merge", "-o", merged, parts).OK(t).WantOutput(t, "0 ranks on 1 host")
		mpitest.Mpitrace(t, "analyze", merged).OK(t).WantOutput(t, "UNKNOWN", "no MPI rank was recorded")
		mpitest.Mpitrace(t, "analyze", "--json", parts).OK(t).WantOutput(t, `"outcome":"unknown"`)
		for _, args := range [][]string{
			{"dump"}, {"compare", parts}, {"export", "--format", "html"}, {"export", "--format", "pprof"},
			{"export", "--format", "perfetto"}, {"export", "--format", "otf2"}, {"export", "--format", "otlp", "-o", "spans.json"},
		} {
			mpitest.Mpitrace(t, args...).Arg(merged).In(dir).Run(t).WantStatus(t, 2).WantOutput(t, "holds no MPI rank")
		}
	}
}
