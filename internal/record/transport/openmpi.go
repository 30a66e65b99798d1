package transport

import (
	"debug/elf"
	"encoding/binary"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mpitrace/trace"
)

// The exported variables in which Open MPI keeps its choice.
const (
	selectedPML = "mca_pml_base_selected_component"  // a component
	selectedMTL = "ompi_mtl_base_selected_component" // a pointer to one
	startedBTLs = "mca_btl_base_modules_initialized" // a list
)

// Offsets from Open MPI 2 on. A component names its framework, which proves that they hold.
const (
	frameworkAt, nameAt, componentSize = 40, 84, 148 // in mca_base_component_t
	sentinelAt                         = 16          // in opal_list_t
	nextAt, componentAt                = 16, 40      // in mca_btl_base_selected_module_t

	mostModules = 256 // bounds the walk of a list that is changing
)

var (
	coreLibrary = regexp.MustCompile(`^lib(mpi|open-pal)\.so`)
	plugin      = regexp.MustCompile(`^mca_(pml|mtl)_(\w+)\.so`)
	plainName   = regexp.MustCompile(`^\w+$`)
)

// selectedByOpenMPI reads the library's own record of its choice, which also serves builds that link all components in.
func (r *rank) selectedByOpenMPI(file io.ReaderAt) trace.Transport {
	m, addresses := memory{file}, r.addresses(selectedPML, selectedMTL, startedBTLs)
	name := m.component(addresses[selectedPML], "pml")
	if name == "cm" {
		name = m.component(m.pointer(addresses[selectedMTL]), "mtl")
	}
	t := trace.Transport{Layer: trace.LayerOf(name)}
	if t.Layer != trace.LayerOB1 {
		return t
	}
	sentinel := addresses[startedBTLs] + sentinelAt
	item := m.pointer(sentinel + nextAt)
	for n := 0; item != sentinel; n++ {
		btl := m.component(m.pointer(item+componentAt), "btl")
		if btl == "" || n == mostModules {
			return trace.Transport{Layer: t.Layer}
		}
		t.BTLs, item = append(t.BTLs, btl), m.pointer(item+nextAt)
	}
	slices.Sort(t.BTLs)
	t.BTLs = slices.Compact(t.BTLs)
	return t
}

// keptByOpenMPI serves where memory can't be read: the library unloads the plugins that it did not choose.
func (r *rank) keptByOpenMPI() trace.Transport {
	kept := map[string][]string{}
	for _, area := range r.areas {
		if match := plugin.FindStringSubmatch(filepath.Base(area.Pathname)); match != nil && !slices.Contains(kept[match[1]], match[2]) {
			kept[match[1]] = append(kept[match[1]], match[2])
		}
	}
	names := slices.DeleteFunc(kept["pml"], func(name string) bool { return name == "monitoring" || name == "v" })
	if slices.Equal(names, []string{"cm"}) {
		names = kept["mtl"]
	}
	if len(names) != 1 {
		return trace.Transport{}
	}
	return trace.Transport{Layer: trace.LayerOf(names[0])}
}

// addresses finds variables of Open MPI's core libraries.
func (r *rank) addresses(names ...string) map[string]uint64 {
	found := map[string]uint64{}
	for _, area := range r.areas {
		if area.Offset != 0 || !coreLibrary.MatchString(filepath.Base(area.Pathname)) {
			continue
		}
		file, err := elf.Open(area.Pathname)
		if err != nil {
			continue
		}
		symbols, _ := file.DynamicSymbols()
		_ = file.Close()
		for _, s := range symbols {
			if s.Section != elf.SHN_UNDEF && found[s.Name] == 0 && slices.Contains(names, s.Name) {
				found[s.Name] = uint64(area.StartAddr) + s.Value
			}
		}
	}
	return found
}

// memory reads zeros where it can't be read.
type memory struct{ io.ReaderAt }

func (m memory) read(address uint64, size int) []byte {
	data := make([]byte, size)
	if _, err := m.ReadAt(data, int64(address)); err != nil {
		clear(data)
	}
	return data
}

func (m memory) pointer(address uint64) uint64 { return binary.NativeEndian.Uint64(m.read(address, 8)) }

// component returns the name of the component at an address, if there is one of that framework.
func (m memory) component(address uint64, framework string) string {
	data := string(m.read(address, componentSize))
	name, _, _ := strings.Cut(data[nameAt:], "\x00")
	if !strings.HasPrefix(data[frameworkAt:], framework+"\x00") || !plainName.MatchString(name) {
		return ""
	}
	return name
}
