package trace

import (
	"fmt"
	"net/netip"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"mpitrace/shim/calls"
)

// cborMaps has the keys of each CBOR map, as the manual lists them.
type cborMaps map[string]string

var namedTypes = map[reflect.Type]string{
	reflect.TypeFor[Time](): "time", reflect.TypeFor[time.Duration](): "ns", reflect.TypeFor[calls.Func](): "text",
	reflect.TypeFor[Private]():    "bytes",
	reflect.TypeFor[netip.Addr](): "ip", reflect.TypeFor[netip.AddrPort](): "ip-port", reflect.TypeFor[netip.Prefix](): "ip-prefix",
}

func (m cborMaps) describe(t reflect.Type) string {
	if name, named := namedTypes[t]; named {
		return name
	}
	switch t.Kind() {
	case reflect.Pointer:
		return m.describe(t.Elem())
	case reflect.Slice:
		return "[" + m.describe(t.Elem()) + "]"
	case reflect.Map:
		return "{" + m.describe(t.Key()) + ": " + m.describe(t.Elem()) + "}"
	case reflect.Struct:
		if _, seen := m[t.Name()]; !seen {
			m[t.Name()] = ""
			m[t.Name()] = m.keys(t)
		}
		return t.Name()
	case reflect.String:
		return "text"
	case reflect.Bool:
		return "bool"
	case reflect.Float32, reflect.Float64:
		return "float"
	default:
		return "int"
	}
}

func (m cborMaps) keys(t reflect.Type) string {
	var keys []string
	for field := range t.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case !field.IsExported() || key == "-" || field.Tag.Get("cbor") == "-":
		case field.Anonymous:
			keys = append(keys, "those of "+m.describe(field.Type))
		default:
			keys = append(keys, strings.TrimSuffix("`"+key+"` "+m.describe(field.Type), " int"))
		}
	}
	return strings.Join(keys, ", ")
}

func TestTheFormatPageHasEveryKey(t *testing.T) {
	page, err := os.ReadFile("../docs/trace-format.md")
	if err != nil {
		t.Fatal(err)
	}
	want := cborMaps{}
	for _, record := range []any{&Summary{}, &Run{}, &Host{}, &Pulse{}, &NetworkLog{}, &SampleLog{}} {
		want.describe(reflect.TypeOf(record))
	}
	listed := cborMaps{}
	for _, row := range regexp.MustCompile(`(?m)^\| \*\*(\w+)\*\* \| (.*?) \|`).FindAllStringSubmatch(string(page), -1) {
		if listed[row[1]] = row[2]; want[row[1]] == "" {
			t.Errorf("no record has a %s", row[1])
		}
	}
	for _, name := range sortedKeys(want) {
		if listed[name] != want[name] {
			t.Errorf("the page needs the row\n| **%s** | %s |", name, want[name])
		}
	}
	if !strings.Contains(string(page), fmt.Sprintf("specifies version %d", version)) {
		t.Errorf("the page is not that of version %d", version)
	}
}
