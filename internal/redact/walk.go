package redact

import (
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"mpitrace/trace"
)

// step is a field that is not plain.
type step struct {
	index int
	class class
}

func classOf(owner reflect.Type, field string) class {
	for c, names := range classes[owner.Name()] {
		if slices.Contains(strings.Fields(names), field) {
			return c
		}
	}
	return unclassed
}

func (r *redactor) plan(owner reflect.Type) []step {
	steps, known := r.plans[owner]
	if !known {
		for field := range owner.Fields() {
			if c := classOf(owner, field.Name); c != plain && field.IsExported() {
				steps = append(steps, step{field.Index[0], c})
			}
		}
		r.plans[owner] = steps
	}
	return steps
}

// change redacts a value in place. The class of a list or pointer is that of what it holds.
func (r *redactor) change(v reflect.Value, c class) {
	switch kind := v.Kind(); {
	case c == unclassed || c == unstored:
		v.SetZero()
	case c == fixed || c == output:
	case kind == reflect.Pointer:
		if !v.IsNil() && r.isFirstVisit(v) {
			r.change(v.Elem(), c)
		}
	case kind == reflect.Slice:
		for i := range v.Len() {
			r.change(v.Index(i), c)
		}
	case kind == reflect.Map:
		v.Set(reflect.ValueOf(r.table(v.Interface().(map[string]string), c)))
	case kind == reflect.String:
		v.SetString(r.text(v.String(), c))
	case c == nested:
		r.changeFields(v)
	case c == address:
		r.changeAddress(v.Addr().Interface())
	case v.IsZero():
	case c == siteID:
		v.SetUint(uint64(r.sites.of(trace.SiteID(v.Uint()))))
	case c == lid:
		v.SetUint(uint64(r.lids.of(v.Uint())))
	default:
		v.SetZero()
	}
}

// isFirstVisit keeps a Signature that several rows share from being changed twice.
func (r *redactor) isFirstVisit(pointer reflect.Value) bool {
	s, shared := reflect.TypeAssert[*trace.Signature](pointer)
	if !shared {
		return true
	}
	first := !r.visited[s]
	r.visited[s] = true
	return first
}

func (r *redactor) changeFields(v reflect.Value) {
	if site, ok := reflect.TypeAssert[*trace.Site](v.Addr()); ok {
		r.inPublicModule = r.isPublicModule(site.Module)
	}
	for _, step := range r.plan(v.Type()) {
		r.change(v.Field(step.index), step.class)
	}
}

func (r *redactor) changeAddress(pointer any) {
	switch p := pointer.(type) {
	case *netip.Addr:
		*p = r.address(*p)
	case *netip.AddrPort:
		*p = netip.AddrPortFrom(r.address(p.Addr()), p.Port())
	case *netip.Prefix:
		*p = r.prefix(*p)
	}
}

func (r *redactor) table(given map[string]string, c class) (changed map[string]string) {
	if given != nil {
		changed = map[string]string{}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if c == settings {
			changed[r.settingName(name)] = r.settingValue(name, given[name])
		} else {
			changed[r.text(name, c)] = r.text(given[name], c)
		}
	}
	return changed
}

type classedText struct {
	text   string
	class  class
	public bool
}

// text remembers its latest results, as hosts and ranks repeat each other.
func (r *redactor) text(text string, c class) string {
	const mostCached = 1 << 16
	if text == "" {
		return ""
	}
	key := classedText{text, c, c == symbol && r.inPublicModule}
	changed, known := r.cache[key]
	if !known {
		if len(r.cache) == mostCached {
			clear(r.cache)
		}
		changed = r.changeText(text, c)
		r.cache[key] = changed
	}
	return changed
}

func (r *redactor) changeText(text string, c class) string {
	switch c {
	case product:
		return r.withoutPrivate(text)
	case user:
		return r.user(text)
	case host:
		return eachWord(text, r.host)
	case job:
		return r.job(text)
	case batchJob:
		return r.batchJob(text)
	case identity:
		return r.identity(text)
	case device:
		return r.device(text)
	case commName:
		return r.commName(text)
	case path, source:
		return r.path(text, c == source)
	case paths:
		return eachWord(text, func(word string) string { return r.path(word, false) })
	case openFile:
		return r.openFile(text)
	case symbol:
		return r.symbol(text)
	case prose:
		return r.prose(text)
	default:
		return ""
	}
}

func eachWord(text string, change func(string) string) string {
	words := strings.Fields(text)
	for i, word := range words {
		words[i] = change(word)
	}
	return strings.Join(words, " ")
}
