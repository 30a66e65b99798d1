package advice

import (
	"regexp"
	"slices"
	"strings"
)

var (
	assignment = regexp.MustCompile(`(--mca \w+ |--bind-to |--map-by |\b[A-Z][A-Z_0-9]+=)(\S+)`)
	removal    = regexp.MustCompile(`^unset (\w+), whose|with no (\w+)`)
)

// withoutSettled drops those parts of a line of advice that ask for nothing but what the job has.
// Parts between semicolons are for different transports. Within one, either side of an "or" will do.
func withoutSettled(line string, settings map[string]string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(line, "; "), func(part string) bool {
		return slices.ContainsFunc(strings.Split(part, " or "), func(way string) bool { return inEffect(way, settings) })
	}), "; ")
}

func inEffect(way string, settings map[string]string) bool {
	assignments, removed := assignment.FindAllStringSubmatch(way, -1), removal.FindStringSubmatch(way)
	if removed != nil && (settings[removed[1]] != "" || settings[openMPIPrefix+removed[2]] != "") {
		return false
	}
	for _, a := range assignments {
		if have, ok := settings[variableOf(a[1])]; !ok || !slices.Equal(meaning(have), meaning(a[2])) {
			return false
		}
	}
	return len(assignments) > 0 || removed != nil
}

const openMPIPrefix = "OMPI_MCA_"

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
