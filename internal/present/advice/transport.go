package advice

import (
	"maps"
	"path"
	"slices"
	"strings"

	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// A candidate is a layer that the job does or may run on.
type candidate struct {
	layer    trace.Layer
	provider string
}

func (c candidate) String() string {
	switch {
	case c.layer != ofi:
		return string(c.layer)
	case c.provider == "":
		return "libfabric"
	}
	return "libfabric's " + c.provider
}

// candidates returns the job's layer, or where that is not known all that it may be.
func candidates(setup *trace.Setup, over medium) (all []candidate, known bool) {
	used, library := setup.TransportInUse(), flavors(setup)[0]
	layers := possibleLayers[library]
	if known = used.Layer != ""; known {
		layers = []trace.Layer{used.Layer}
	}
	for _, layer := range layers {
		switch {
		case layer == ob1 && over != nic && slices.Contains(used.BTLs, "openib"):
			all = append(all, candidate{layer, "openib"})
		case layer == ob1:
			all = append(all, candidate{layer, "tcp"})
		case layer != ofi || used.Provider != "":
			all = append(all, candidate{layer, used.Provider})
		case library == intel && over == verbs:
			all, known = append(all, candidate{layer, "mlx"}, candidate{layer, "verbs"}, candidate{layer, "psm3"}), false
		default:
			all, known = append(all, candidate{layer, string(over)}), false
		}
	}
	return all, known
}

// wayFor returns the first way that fits a candidate, or the layer below its provider.
func wayFor(goal Goal, libraries []string, c candidate, over medium) (way, bool) {
	below := providersOver[c.provider]
	for _, w := range ways[goal] {
		if (w.library == "" || slices.Contains(libraries, w.library)) && (w.over == "" || w.over == over) &&
			(w.layer == "" || w.layer == c.layer || w.layer == below) && (w.provider == "" || w.provider == c.provider) {
			return w, true
		}
	}
	return way{}, false
}

// forLayer returns the advice for a goal that depends on the layer, and whether the layer has any.
// Unless one line holds for all that the layer may be, each part says which layer it is for.
func forLayer(setup *trace.Setup, goal Goal, arguments []string, bySlurm bool) (advice string, found bool) {
	over := mediumOf(goal, arguments)
	all, known := candidates(setup, over)
	var lines []string
	layers := map[string][]string{}
	for _, c := range all {
		w, ok := wayFor(goal, flavors(setup), c, over)
		if !ok {
			continue
		}
		found = true
		if w.provider == "" && providersOver[c.provider] != w.layer {
			c.provider = ""
		}
		if line := w.line(setup, placeholders(over, arguments), bySlurm); line != "" {
			if layers[line] == nil {
				lines = append(lines, line)
			}
			layers[line] = append(layers[line], c.String())
			known = known || len(layers[line]) == len(all) && w.layer == ""
		}
	}
	for i, line := range lines {
		if !known {
			lines[i] = "on " + strings.Join(slices.Compact(layers[line]), " or ") + ", " + line
		}
	}
	return strings.Join(lines, "; "), found
}

// line spells a way for the job's library, or returns nothing if the job goes that way already.
func (w way) line(setup *trace.Setup, fill *strings.Replacer, bySlurm bool) string {
	if w.set == "" && w.without == "" {
		return fill.Replace(w.remark)
	}
	var parts, obstacles []string
	for _, name := range slices.Sorted(maps.Keys(setup.Settings)) {
		if slices.ContainsFunc(strings.Fields(w.without), func(pattern string) bool { ok, _ := path.Match(pattern, name); return ok }) {
			obstacles = append(obstacles, strings.TrimPrefix(name, openMPIPrefix))
		}
	}
	library, settled := flavors(setup)[0], len(obstacles) == 0
	if bySlurm && library == openMPI {
		library = other
	}
	for assignment := range strings.FieldsSeq(w.set) {
		name, value, _ := strings.Cut(fill.Replace(assignment), "=")
		settled = settled && has(setup, name, value)
		parts = append(parts, spell(library, name, value))
	}
	without := "without " + strings.Join(obstacles, " and ")
	line := "export " + strings.Join(parts, " ")
	switch {
	case settled:
		return ""
	case len(parts) == 0:
		return "run " + without
	case library == openMPI:
		line = "mpirun " + strings.Join(parts, " ") + " ..."
	}
	if len(obstacles) > 0 {
		line += " and " + without
	}
	return strings.TrimSpace(line + " " + w.remark)
}

// spell returns an assignment as a library's users write it. Open MPI's launcher passes no other
// variables than its own to other hosts, unless it is told to.
func spell(library, name, value string) string {
	value = words.Shell(value)
	if parameter, own := strings.CutPrefix(name, openMPIPrefix); own && library == openMPI {
		return "--mca " + parameter + " " + value
	}
	if variable, shared := strings.CutPrefix(name, mpichPrefix); shared && library == mvapich {
		name = "MVP_" + variable
	}
	if library == openMPI {
		name = "-x " + name
	}
	return name + "=" + value
}
