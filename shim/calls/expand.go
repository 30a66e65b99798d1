package calls

import (
	"slices"
	"strings"
)

// form is a set of further functions that a row of the table stands for.
type form uint8

const (
	large       form = 1 << iota // MPI_X_c
	nonblocking                  // MPI_Ix, with a request in place of any status
	persistent                   // MPI_X_init
	allForms    = large | nonblocking | persistent
)

type row struct {
	name   string
	class  Class
	flow   Flow
	traits Trait
	forms  form
	params string
}

func expand(rows []row) []Info {
	all := []Info{{Name: "MPI_unknown", Plain: "MPI_unknown"}}
	for _, r := range rows {
		for _, info := range r.variants() {
			info.Plain = info.Name
			all = append(all, info)
			if r.forms&large != 0 {
				info.Name += "_c"
				info.Traits |= LargeCount | Recent
				all = append(all, info)
			}
		}
	}
	return all
}

func (r row) variants() []Info {
	params := strings.Fields(r.params)
	variant := func(name string, traits Trait, last ...string) Info {
		kept := slices.DeleteFunc(slices.Clone(params), func(p string) bool { return p == "status" && len(last) > 0 })
		return Info{Name: "MPI_" + name, Class: r.class, Flow: r.flow, Traits: r.traits | traits, Params: append(kept, last...)}
	}
	infos := []Info{variant(r.name, 0)}
	if r.forms&nonblocking != 0 {
		name := "I" + strings.ToLower(r.name)
		if rest, ok := strings.CutPrefix(r.name, "File_"); ok {
			name = "File_i" + rest
		}
		infos = append(infos, variant(name, Nonblocking, "request"))
	}
	switch {
	case r.forms&persistent == 0:
	case r.class == Collective:
		infos = append(infos, variant(r.name+"_init", Persistent|Recent, "_", "request"))
	default:
		infos = append(infos, variant(r.name+"_init", Persistent, "request"))
	}
	return infos
}
