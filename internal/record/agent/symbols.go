package agent

import (
	"context"
	"time"

	"mpitrace/internal/record/stacks/symbolize"
	"mpitrace/trace"
)

// symbolShare is how many times a look-up's duration passes before the next, while the job runs.
const symbolShare = 200

// fewHandles are far from a warning of a leak, which needs its line while the job runs.
const fewHandles = 128

// symbols holds the host's sites, and is the source of their functions and lines.
type symbols struct {
	executable string
	all        []trace.Site
	index      map[trace.SiteID]int
	unresolved []trace.Site
	batch      []trace.Site // being looked up
	postponed  []trace.Site // of the batch
	libraries  libraryLines
	sampled    sampledSites
	took       time.Duration
	busy       bool
	notBefore  time.Time
	handles    int // that a rank held at the last look-up
}

func newSymbols(executable string) symbols {
	return symbols{executable: executable, index: map[trace.SiteID]int{}}
}

func (s *symbols) add(sites []trace.Site) {
	for _, site := range sites {
		site.Unread = site.Line == 0
		delete(s.sampled.only, site.ID)
		if s.list(site) || s.sampled.pending[site.ID] {
			delete(s.sampled.pending, site.ID)
			s.unresolved = append(s.unresolved, site)
		}
	}
}

// list reports whether the site is new.
func (s *symbols) list(site trace.Site) bool {
	_, known := s.index[site.ID]
	if !known {
		s.index[site.ID], s.all = len(s.all), append(s.all, site)
	}
	return !known
}

func (s *symbols) idle() bool { return !s.busy && len(s.unresolved) == 0 }

// prepare spaces out the look-ups of a job that is getting on.
func (s *symbols) prepare(a *agent, why occasion) bool {
	urgent := why != onPulse || a.quiet() >= shortestInterval/2 || a.mostHandles() >= 2*max(s.handles, fewHandles)
	if len(s.unresolved) == 0 || !urgent && time.Now().Before(s.notBefore) {
		return false
	}
	s.batch, s.unresolved, s.busy = s.unresolved, nil, true
	s.handles = a.mostHandles()
	return true
}

func (s *symbols) gather() {
	start := time.Now()
	// After an error, a site still has its module and offset.
	s.batch, s.postponed, _ = symbolize.InHurry(context.Background(), s.executable, s.batch)
	s.took = time.Since(start)
}

func (s *symbols) report(*agent) {
	s.update(s.batch)
	s.libraries.waiting = append(s.libraries.waiting, s.postponed...)
	s.batch, s.busy, s.notBefore = nil, false, nextLookUp(s.took)
}

func (s *symbols) update(sites []trace.Site) {
	for _, site := range sites {
		s.all[s.index[site.ID]] = site
	}
}

func nextLookUp(took time.Duration) time.Time {
	return time.Now().Add(min(symbolShare*took, time.Minute))
}

// libraryLines is the source of lines in libraries with much debug information. No verdict waits for it.
type libraryLines struct {
	executable     string
	waiting, batch []trace.Site
	notBefore      time.Time
}

func (l *libraryLines) prepare(a *agent, why occasion) bool {
	if len(l.waiting) == 0 || why == onPulse && !a.progress.stalled && time.Now().Before(l.notBefore) {
		return false
	}
	l.executable, l.batch, l.waiting = a.sites.executable, l.waiting, nil
	return true
}

func (l *libraryLines) gather() {
	start := time.Now()
	l.batch, _ = symbolize.InChild(context.Background(), l.executable, l.batch) // they have their symbols anyway
	l.notBefore = nextLookUp(time.Since(start))
}

func (l *libraryLines) report(a *agent) { a.sites.update(l.batch) }
