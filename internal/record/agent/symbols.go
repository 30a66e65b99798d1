package agent

import (
	"context"
	"time"

	"mpitrace/internal/record/stacks/symbolize"
	"mpitrace/trace"
)

const (
	// symbolPatience bounds how long an ending rank waits for source lines.
	symbolPatience = 2 * time.Second
	// symbolShare is how many times a look-up's duration passes before the next, while the job runs.
	symbolShare = 200
)

// symbols holds the host's sites, and has them resolved in the background.
type symbols struct {
	executable string
	all        []trace.Site
	index      map[trace.SiteID]int
	unresolved []trace.Site
	results    chan []trace.Site
	started    time.Time // zero unless a look-up is under way
	notBefore  time.Time
}

func newSymbols(executable string) symbols {
	return symbols{executable: executable, index: map[trace.SiteID]int{}, results: make(chan []trace.Site, 1)}
}

func (s *symbols) add(sites []trace.Site) {
	for _, site := range sites {
		if _, known := s.index[site.ID]; !known {
			s.index[site.ID] = len(s.all)
			s.all = append(s.all, site)
			s.unresolved = append(s.unresolved, site)
		}
	}
}

func (s *symbols) idle() bool { return s.started.IsZero() && len(s.unresolved) == 0 }

// resolve starts a look-up if one is needed and, unless it is urgent, due.
func (s *symbols) resolve(urgent bool) {
	if !s.started.IsZero() || len(s.unresolved) == 0 || (!urgent && time.Now().Before(s.notBefore)) {
		return
	}
	batch := s.unresolved
	s.unresolved, s.started = nil, time.Now()
	go func() {
		// After an error, a site still has its module and offset.
		resolved, _ := symbolize.InChild(context.Background(), s.executable, batch)
		s.results <- resolved
	}()
}

func (s *symbols) finish(resolved []trace.Site) {
	for _, site := range resolved {
		s.all[s.index[site.ID]] = site
	}
	s.notBefore = time.Now().Add(min(symbolShare*time.Since(s.started), time.Minute))
	s.started = time.Time{}
}

// resolveSites looks up all sites that the ranks have used, waiting at most so long, and reports
// whether any answer came.
func (a *agent) resolveSites(patience time.Duration) (answered bool) {
	for _, r := range a.ranks {
		a.observe(r)
	}
	a.sites.resolve(true)
	for deadline := time.After(patience); patience > 0 && !a.sites.idle(); a.sites.resolve(true) {
		select {
		case resolved := <-a.sites.results:
			a.sites.finish(resolved)
			answered = true
		case <-deadline:
			return answered
		}
	}
	return answered
}
