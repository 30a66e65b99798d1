package redact

import (
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"mpitrace/trace"
)

var addressTypes = []reflect.Type{reflect.TypeFor[netip.Addr](), reflect.TypeFor[netip.AddrPort](), reflect.TypeFor[netip.Prefix]()}

// classesFor returns those that a field of a type may have. So text can't be taken for plain.
func classesFor(field reflect.Type) (held reflect.Type, allowed []class) {
	for held = field; held.Kind() == reflect.Pointer || held.Kind() == reflect.Slice; held = held.Elem() {
		if held.Kind() == reflect.Slice && held.Elem().Kind() == reflect.Uint8 {
			return held, []class{output} // bytes may be anything
		}
	}
	value := reflect.Zero(held)
	if held.Kind() == reflect.Array && held.Elem().Kind() != reflect.Uint8 {
		if value = reflect.Zero(held.Elem()); !value.CanInt() {
			return held, nil
		}
	}
	switch {
	case slices.Contains(addressTypes, held):
		return held, []class{address}
	case held == reflect.TypeFor[trace.SiteID]():
		return held, []class{siteID}
	case held.Kind() == reflect.Struct && held.PkgPath() == "mpitrace/trace":
		return held, []class{nested}
	case held.Kind() == reflect.String:
		return held, []class{fixed, product, user, host, job, batchJob, identity, device, commName, path, paths, source, openFile, symbol, prose}
	case held == reflect.TypeFor[map[string]string]():
		return held, []class{settings, prose}
	case value.CanUint():
		return held, []class{plain, lid}
	case value.CanInt(), value.CanFloat(), held.Kind() == reflect.Bool, held == reflect.TypeFor[map[int32]uint32]():
		return held, []class{plain}
	}
	return held, nil
}

func TestEveryStoredFieldHasAClass(t *testing.T) {
	seen := map[string]bool{}
	var walk func(owner reflect.Type)
	walk = func(owner reflect.Type) {
		if seen[owner.Name()] {
			return
		}
		seen[owner.Name()] = true
		var fields, classed []string
		for field := range owner.Fields() {
			if !field.IsExported() && !field.Anonymous {
				continue
			}
			fields = append(fields, field.Name)
			held, allowed := classesFor(field.Type)
			if field.Tag.Get("json") == "-" && field.Tag.Get("cbor") == "" {
				allowed = []class{unstored}
			}
			switch c := classOf(owner, field.Name); {
			case c == unclassed:
				t.Errorf("trace.%s.%s has no class: say in classes.go what a redacted copy may keep of it", owner.Name(), field.Name)
			case !slices.Contains(allowed, c):
				t.Errorf("the class of trace.%s.%s does not suit a %v", owner.Name(), field.Name, field.Type)
			case c == output && owner != reflect.TypeFor[trace.Output]():
				t.Errorf("nothing redacts the bytes of trace.%s.%s", owner.Name(), field.Name)
			case c == nested:
				walk(held)
			}
		}
		for _, names := range classes[owner.Name()] {
			classed = append(classed, strings.Fields(names)...)
		}
		if len(classed) > len(fields) {
			t.Errorf("trace.%s has the fields %v, and classes for %v", owner.Name(), fields, classed)
		}
	}
	for _, record := range trace.NewRecords() {
		walk(reflect.TypeOf(record).Elem())
	}
	walk(reflect.TypeFor[trace.Call]())
	for name := range classes {
		if !seen[name] {
			t.Errorf("no trace stores a %s", name)
		}
	}
}

func TestAFieldWithoutAClassIsDropped(t *testing.T) {
	type Machine struct{ Arch, Serial string }
	machine := &Machine{"x86_64", "S123"}
	newRedactor(Options{}).change(reflect.ValueOf(machine), nested)
	if *machine != (Machine{Arch: "x86_64"}) {
		t.Errorf("got %+v", machine)
	}
}
