package trace

import "testing"

func TestSitesAreNamedAlikeOnEveryHost(t *testing.T) {
	native, python := NativeSite("/a/app", 5), PythonSite("/a/mesh/__init__.py", "load", 7)
	if native.ID != NativeSite("/b/app", 5).ID || python.ID != PythonSite("/b/mesh/__init__.py", "load", 7).ID {
		t.Error("the folder changes an ID")
	}
	seen := map[SiteID]bool{}
	for _, site := range []Site{
		native, NativeSite("/a/app", 6), NativeSite("/a/lib.so", 5), native.CalledFrom(python.ID), native.CalledFrom(1),
		python, PythonSite("/a/io/__init__.py", "load", 7), PythonSite("/a/mesh/__init__.py", "load", 8),
	} {
		if seen[site.ID] {
			t.Errorf("%+v has the ID of another", site)
		}
		seen[site.ID] = true
	}
}

func TestChainsOfCallersEnd(t *testing.T) {
	job := Job{sites: map[SiteID]*Site{1: {ID: 1, Caller: 2}, 2: {ID: 2, Caller: 1}, 3: {ID: 3, Caller: 1}}}
	job.breakCallerCycles()
	if a, b, c := job.Site(1).Caller, job.Site(2).Caller, job.Site(3).Caller; a != 2 || b != 0 || c != 1 {
		t.Errorf("the callers are %d, %d and %d", a, b, c)
	}
}
