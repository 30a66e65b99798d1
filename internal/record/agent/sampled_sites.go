package agent

import (
	"context"
	"slices"
	"time"

	"mpitrace/internal/record/stacks/symbolize"
	"mpitrace/trace"
)

const (
	// maxSampledSites bounds what samples add to a snapshot. Past it, a new address counts for its module.
	maxSampledSites = 12_000
	// firstSampledLookUp spares a short job all look-ups but that at its end.
	firstSampledLookUp = 3 * time.Second
	// sampledShare is symbolShare for the sites of samples.
	sampledShare = 1000
)

// sampledSites is the source of the functions and lines of sites that only samples have. A spinning
// rank keeps bringing new ones, so no verdict waits for it.
type sampledSites struct {
	runner  *runner
	pending map[trace.SiteID]bool // in waiting or batch, and wanted by nothing else
	only    map[trace.SiteID]bool // wanted by nothing else
	count   int

	executable     string
	waiting, batch []trace.Site
	notBefore      time.Time
	pause          time.Duration
}

func (s *sampledSites) newRunner() *runner {
	s.pending, s.pause, s.notBefore = map[trace.SiteID]bool{}, firstSampledLookUp, time.Now().Add(firstSampledLookUp)
	s.only = map[trace.SiteID]bool{}
	s.runner = &runner{source: s, slow: true, optional: true}
	return s.runner
}

// addSampled returns the ID by which a sample names a site.
func (s *symbols) addSampled(site trace.Site) trace.SiteID {
	if _, known := s.index[site.ID]; known || site.ID == 0 {
		return site.ID
	}
	sampled := &s.sampled
	switch sampled.count++; {
	case sampled.count > maxSampledSites && site.Python:
		site = trace.PythonSite(site.File, site.Function, 0)
	case sampled.count > maxSampledSites:
		site = trace.NativeSite(site.Module, 0)
	case !site.Python:
		sampled.waiting, sampled.pending[site.ID] = append(sampled.waiting, site), true
	}
	if s.list(site) {
		sampled.only[site.ID] = true
	}
	return site.ID
}

// leaveOut returns a copy of a snapshot without its samples and their sites, which never stop growing.
func (s *sampledSites) leaveOut(full *trace.Host) *trace.Host {
	host := *full
	host.Profile, host.Ranks = nil, nil
	host.Sites = slices.DeleteFunc(slices.Clone(full.Sites), func(site trace.Site) bool { return s.only[site.ID] })
	for _, r := range full.Ranks {
		rank := *r
		rank.Samples, rank.Files = nil, nil
		host.Ranks = append(host.Ranks, &rank)
	}
	host.Problems = append(slices.Clip(full.Problems), "the sums of the samples could not be written")
	return &host
}

func (s *sampledSites) prepare(a *agent, why occasion) bool {
	ended := why&onEnd != 0 && (a.allRanks((*rank).pastSampling) || slices.ContainsFunc(a.ranks, (*rank).endedEarly))
	if len(s.waiting) == 0 || !ended && time.Now().Before(s.notBefore) {
		return false
	}
	s.executable, s.batch, s.waiting = a.sites.executable, s.waiting, nil
	return true
}

func (s *sampledSites) gather() {
	start := time.Now()
	// After an error, a site still has its module and offset.
	s.batch, _, _ = symbolize.InHurry(context.Background(), s.executable, s.batch)
	// Most sites come early, and a job that is killed outright keeps only the names that it has.
	s.pause *= 4
	s.pause = min(s.pause, sampledShare*time.Since(start), 5*time.Minute)
	s.notBefore = time.Now().Add(s.pause)
}

// report leaves it at symbols where a library's lines take long, since the job's end would wait for those.
func (s *sampledSites) report(a *agent) {
	for i, site := range s.batch {
		if s.pending[site.ID] {
			delete(s.pending, site.ID)
			a.sites.update(s.batch[i : i+1])
		}
	}
	s.batch = nil
}
