package advice

import (
	"regexp"
	"slices"
	"strings"

	"mpitrace/trace"
)

var assignment = regexp.MustCompile(`(--mca \w+ |--bind-to |--map-by |\b[A-Z][A-Z_0-9]+=)(\S+)`)

// inEffect reports whether a line of advice asks for nothing but what the job has.
func inEffect(line string, setup *trace.Setup) bool {
	assignments := assignment.FindAllStringSubmatch(line, -1)
	for _, a := range assignments {
		if !has(setup, variableOf(a[1]), a[2]) {
			return false
		}
	}
	return len(assignments) > 0 && !strings.Contains(line, " -bind-to ") // which leaves no trace in the settings
}

func has(setup *trace.Setup, name, value string) bool {
	have := setup.Settings[name]
	if variable, ok := strings.CutPrefix(name, mpichPrefix); ok {
		have = setup.ControlVariable(variable)
	}
	return have != "" && slices.Equal(meaning(have), meaning(value))
}

const openMPIPrefix, mpichPrefix = "OMPI_MCA_", "MPIR_CVAR_"

// variableOf returns the name under which a rank sees a flag of the launcher, or a variable.
func variableOf(flag string) string {
	switch flag = strings.TrimRight(flag, " ="); flag {
	case "--bind-to":
		return openMPIPrefix + "hwloc_base_binding_policy"
	case "--map-by":
		return openMPIPrefix + "rmaps_base_mapping_policy"
	}
	return strings.Replace(flag, "--mca ", openMPIPrefix, 1)
}

var synonyms = map[string]string{"true": "1", "yes": "1", "on": "1", "enable": "1", "enabled": "1", "sm": "vader"}

// meaning is equal for the ways to spell one value or list.
func meaning(value string) []string {
	items := strings.Split(strings.ToLower(strings.Trim(value, "',")), ",")
	for i, item := range items {
		if same, ok := synonyms[item]; ok {
			items[i] = same
		}
	}
	slices.Sort(items)
	return items
}

// WithoutSettings returns the same library and layer, for advice that leaves out nothing.
func WithoutSettings(setup *trace.Setup) *trace.Setup {
	return &trace.Setup{Library: setup.Library, Version: setup.Version, Transport: setup.TransportInUse()}
}
