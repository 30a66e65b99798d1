package fleet

import (
	"cmp"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"mpitrace/trace"
)

// Filter picks jobs. A job must pass each field that is set.
type Filter struct {
	// Since and Until bound the start of a job. Until itself is outside.
	Since, Until time.Time
	// Users, Programs and Hosts pass a job that has any of them.
	Users, Programs, Hosts Names
}

// Names holds names, and patterns with * or ?.
type Names struct {
	plain    map[string]bool
	patterns []string
}

// Add takes one more name or pattern.
func (n *Names) Add(name string) {
	if n.plain == nil {
		n.plain = map[string]bool{}
	}
	n.plain[name] = true
	if strings.ContainsAny(name, "*?") {
		n.patterns = append(n.patterns, name)
	}
}

func (n Names) passes(name string) bool {
	return n.plain == nil || n.plain[name] || slices.ContainsFunc(n.patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // a bad pattern is a plain name
		return matches
	})
}

// passesHost takes a host by its full name, or without its domain.
func (n Names) passesHost(name string) bool {
	short, _, _ := strings.Cut(name, ".")
	return n.passes(name) || n.passes(short)
}

func (f Filter) hasTime(j *Job) bool {
	started := time.Unix(0, j.Started)
	return !started.Before(f.Since) && (f.Until.IsZero() || started.Before(f.Until))
}

func (f Filter) hasUserAndProgram(j *Job) bool {
	names := append(strings.Fields(j.Command), j.Command, j.Program)
	return f.Users.passes(j.Owner) && slices.ContainsFunc(names, func(name string) bool {
		return f.Programs.passes(name) || f.Programs.passes(path.Base(name))
	})
}

func (f Filter) hasHost() func(*Job) bool {
	known := map[trace.HostList]bool{}
	return func(j *Job) bool {
		if f.Hosts.plain == nil {
			return true
		}
		if _, done := known[j.HostNames]; !done {
			known[j.HostNames] = slices.ContainsFunc(j.HostNames.Names(), f.Hosts.passesHost)
		}
		return known[j.HostNames]
	}
}

// Distinct returns the best copy of each job, in the order of their starts. What one user's file says
// never replaces what another's says.
func Distinct(all []*Job) (jobs []*Job) {
	all = slices.Clone(all)
	slices.SortStableFunc(all, func(a, b *Job) int {
		return cmp.Or(trueFirst(a.User == a.Owner, b.User == b.Owner), trueFirst(!a.Live, !b.Live), cmp.Compare(b.Written, a.Written),
			trueFirst(!a.Partial, !b.Partial), trueFirst(!a.NoTrace, !b.NoTrace), cmp.Compare(a.Path, b.Path))
	})
	seen := map[[2]string][]*Job{}
	for _, j := range all {
		id := [2]string{j.Run, j.Job}
		isOriginal := func(kept *Job) bool {
			return kept.Owner == j.Owner || kept.Owner == j.User || reflect.DeepEqual(kept.Summary, j.Summary)
		}
		if !slices.ContainsFunc(seen[id], isOriginal) {
			seen[id], jobs = append(seen[id], j), append(jobs, j)
		}
	}
	slices.SortStableFunc(jobs, func(a, b *Job) int { return cmp.Or(cmp.Compare(a.Started, b.Started), cmp.Compare(a.Path, b.Path)) })
	return jobs
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
