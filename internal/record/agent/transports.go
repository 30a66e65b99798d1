package agent

import (
	"reflect"
	"slices"
	"strings"

	"mpitrace/internal/record/transport"
	"mpitrace/trace"
)

// mostEarlyLooks bounds how often a rank is looked at before its MPI_Init returns.
const mostEarlyLooks = 16

// transports is the source of the layer that carries the ranks' messages. Ranks with one library and
// the same settings choose alike, so it looks at the first of each such group.
type transports struct {
	groups []*transportGroup
	due    []*transportGroup
}

type transportGroup struct {
	setup       trace.Setup
	pid         int
	versionText string

	ready       bool // as of the last look
	looks       int
	seen, known trace.Transport // by that look, and so far
}

func (r *rank) setup() trace.Setup {
	h := r.hello
	return trace.Setup{Library: h.Library, Version: h.Version, ABI: h.ABI, Path: h.Path, Settings: h.Settings}
}

func (t *transports) prepare(a *agent, _ occasion) bool {
	t.due = t.due[:0]
	for _, r := range a.ranks {
		if g := r.transport; g != nil && g.pid == r.hello.PID && !g.ready && !r.gone {
			if g.ready = r.activity.Ready; g.ready || g.looks < mostEarlyLooks {
				g.looks++
				t.due = append(t.due, g)
			}
		}
	}
	return len(t.due) > 0
}

func (t *transports) groupOf(r *rank) *transportGroup {
	setup := r.setup()
	if i := slices.IndexFunc(t.groups, func(g *transportGroup) bool { return reflect.DeepEqual(g.setup, setup) }); i >= 0 {
		return t.groups[i]
	}
	g := &transportGroup{setup: setup, pid: r.hello.PID, versionText: r.versionText}
	t.groups = append(t.groups, g)
	return g
}

func (t *transports) gather() {
	for _, g := range t.due {
		g.seen = transport.Observe(g.pid, g.setup, g.versionText, g.ready)
	}
}

func (t *transports) report(a *agent) {
	for _, g := range t.due {
		// A look during MPI_Finalize finds less than an earlier one.
		if !strings.HasPrefix(g.known.String(), g.seen.String()) {
			g.known, a.written.outdated = g.seen, true
		}
	}
}
