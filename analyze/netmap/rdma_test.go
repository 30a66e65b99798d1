package netmap_test

import (
	"slices"
	"testing"

	"mpitrace/analyze/netmap"
	"mpitrace/internal/test/tracetest"
)

func TestQueuePairsArePairedOnlyWhereNoOtherFits(t *testing.T) {
	type queuePair struct {
		rank           int
		number, remote uint32
	}
	for name, c := range map[string]struct {
		pairs []queuePair
		want  []string
	}{
		"mutual numbers":          {[]queuePair{{0, 17, 40}, {1, 40, 17}, {2, 40, 18}}, []string{"rank 0 (h1) → rank 1 (h2)", "rank 1 (h2) → rank 0 (h1)"}},
		"one number at both ends": {[]queuePair{{0, 17, 17}, {2, 17, 17}}, []string{"rank 0 (h1) → rank 2 (h3)", "rank 2 (h3) → rank 0 (h1)"}},
		"two fit":                 {[]queuePair{{0, 17, 40}, {1, 40, 17}, {2, 40, 17}}, nil},
		"three alike":             {[]queuePair{{0, 17, 17}, {1, 17, 17}, {2, 17, 17}}, nil},
		"no other end":            {[]queuePair{{0, 17, 17}, {1, 18, 19}}, nil},
		"a rank's own loop":       {[]queuePair{{0, 17, 18}, {0, 18, 17}}, nil},
	} {
		job := tracetest.New(3).OnHosts(3)
		var ports []tracetest.Port
		for i := range 3 {
			ports = append(ports, job.Host(i).AddPort(tracetest.MLX5))
		}
		for _, q := range c.pairs {
			ports[q.rank].Connect(q.rank, q.number, q.remote).Sent = 5
		}
		var got []string
		for _, path := range netmap.NewFabric(job.Finalize().Build(t).Hosts).Paths {
			got = append(got, path.Connection().String())
		}
		if slices.Sort(got); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestIdleQueuePairsThatNameThemselvesAreNoPath(t *testing.T) {
	job := tracetest.New(2).OnHosts(2)
	for i := range 2 {
		job.Host(i).AddPort(tracetest.MLX5).Connect(i, 47, 47)
	}
	if paths := netmap.NewFabric(job.Finalize().Build(t).Hosts).Paths; len(paths) > 0 {
		t.Errorf("got the path %s", paths[0].Connection())
	}
}
