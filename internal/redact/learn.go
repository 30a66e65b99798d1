package redact

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"mpitrace/trace"
)

var homeFolder = regexp.MustCompile(`^/(?:home|[uU]sers)/([^/]+)/`)

// learn reads the state first, so that a name has one alias wherever it turns up, and so that
// aliases follow an order that gives nothing away.
func (r *redactor) learn(t *trace.Trace) {
	found := map[class]map[string]bool{}
	note := func(text string, c class) {
		if found[c] == nil {
			found[c] = map[string]bool{}
		}
		found[c][text] = true
	}
	sorted := func(c class) []string { return slices.Sorted(maps.Keys(found[c])) }
	r.read(reflect.ValueOf(t.Run), nested, note)
	for _, j := range t.Jobs {
		r.learnName(j.ID, r.job(j.ID))
		for _, h := range j.Hosts {
			r.read(reflect.ValueOf(h), nested, note)
		}
		r.learnSites(j)
	}
	for _, file := range slices.Concat(sorted(path), sorted(source)) {
		if match := homeFolder.FindStringSubmatch(file); match != nil && !isPublicName(match[1]) {
			note(match[1], user)
		}
	}
	for _, c := range []class{batchJob, user} {
		for _, name := range sorted(c) {
			r.learnName(name, r.changeText(name, c))
		}
	}
	r.learnHosts(strings.Fields(strings.Join(sorted(host), " ")))
	for _, name := range sorted(device) {
		adapter, _, _ := strings.Cut(name, ":")
		r.learnName(adapter, r.device(adapter))
	}
	for _, name := range sorted(commName) {
		if libraryIdentifier.MatchString(name) { // which would pass in a library's message
			r.learnName(name, r.commName(name))
		}
	}
}

// learnSites numbers sites by their lines and those of their callers.
func (r *redactor) learnSites(j *trace.Job) {
	var sites []*trace.Site
	for _, h := range j.Hosts {
		for i := range h.Sites {
			if site := &h.Sites[i]; j.Site(site.ID) == site {
				sites = append(sites, site)
			}
		}
	}
	slices.SortStableFunc(sites, func(x, y *trace.Site) int {
		const mostCallers = 64
		for depth := 0; x != nil && y != nil && depth < mostCallers; depth++ {
			if order := cmp.Or(cmp.Compare(x.Line, y.Line), cmp.Compare(x.Offset, y.Offset), cmp.Compare(x.Function, y.Function), cmp.Compare(x.Module, y.Module)); order != 0 {
				return order
			}
			x, y = j.Site(x.Caller), j.Site(y.Caller)
		}
		return cmp.Compare(presence(x), presence(y))
	})
	for _, site := range sites {
		r.sites.of(site.ID)
	}
}

func presence(site *trace.Site) int {
	if site == nil {
		return 0
	}
	return 1
}

// learnHosts numbers hosts in the order of their names, in which reports list them.
func (r *redactor) learnHosts(names []string) {
	slices.Sort(names)
	names = slices.Compact(names)
	r.hostDigits = len(fmt.Sprint(len(names)))
	for _, name := range names {
		alias := r.host(name)
		if _, isAddress := r.addressText(name); !isAddress {
			short, domain, _ := strings.Cut(name, ".")
			shortAlias, domainAlias, _ := strings.Cut(alias, ".")
			r.learnName(name, alias)
			r.learnName(short, shortAlias)
			r.learnName(domain, domainAlias)
		}
	}
}

var shortNumber = regexp.MustCompile(`^[\d.]{0,4}$`)

// learnName passes over common words and small numbers. Within other text they name nobody, and an
// alias in their place would give away what it stands for.
func (r *redactor) learnName(name, alias string) {
	if name != alias && !isKnownWord(name) && !shortNumber.MatchString(name) {
		r.private[strings.ToLower(name)] = alias
	}
}

// read gives note each text below a value.
func (r *redactor) read(v reflect.Value, c class, note func(string, class)) {
	switch kind := v.Kind(); {
	case !slices.Contains([]class{nested, user, host, batchJob, device, commName, path, source}, c):
	case v.Type() == reflect.TypeFor[trace.Ledger](): // it is most of the state, and has no name
	case kind == reflect.Pointer && !v.IsNil():
		r.read(v.Elem(), c, note)
	case kind == reflect.Slice:
		for i := range v.Len() {
			r.read(v.Index(i), c, note)
		}
	case kind == reflect.Struct:
		for _, step := range r.plan(v.Type()) {
			r.read(v.Field(step.index), step.class, note)
		}
	case kind == reflect.String && v.Len() > 0:
		note(v.String(), c)
	}
}
