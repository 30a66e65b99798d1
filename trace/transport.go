package trace

import (
	"cmp"
	"strings"
)

// Layer is the part of an MPI library that carries messages between hosts. Each has its own settings.
type Layer string

// The layers.
const (
	LayerOB1   Layer = "ob1" // Open MPI's own, over its BTLs
	LayerUCX   Layer = "UCX"
	LayerOFI   Layer = "OFI" // libfabric
	LayerPSM2  Layer = "PSM2"
	LayerCH3   Layer = "ch3"   // MPICH's own, over TCP
	LayerMRail Layer = "mrail" // MVAPICH2's own, over verbs
)

// Transport is what a library chose to carry its messages. What is empty is unknown.
type Transport struct {
	Layer    Layer    `json:"layer,omitempty"`
	Provider string   `json:"provider,omitempty"` // of LayerOFI, such as "tcp", "verbs" or "cxi"
	BTLs     []string `json:"btls,omitempty"`     // of LayerOB1
}

// String returns "UCX", "OFI (tcp)" or "ob1 (self, tcp)".
func (t Transport) String() string {
	if below := cmp.Or(t.Provider, strings.Join(t.BTLs, ", ")); below != "" {
		return string(t.Layer) + " (" + below + ")"
	}
	return string(t.Layer)
}

// componentLayers has the names of Open MPI's PMLs and MTLs, and of the MPICH family's netmods and channels.
var componentLayers = map[string]Layer{
	"ob1": LayerOB1, "ucx": LayerUCX, "ofi": LayerOFI, "psm2": LayerPSM2, "psm": LayerPSM2,
	"nemesis": LayerCH3, "sock": LayerCH3, "mrail": LayerMRail,
}

// LayerOf returns the layer that a library's component stands for, if any.
func LayerOf(component string) Layer { return componentLayers[strings.ToLower(component)] }

// TransportInUse returns the observed transport, completed by the settings that leave the library no choice.
func (s *Setup) TransportInUse() Transport {
	t := s.Transport
	switch {
	case t.Layer != "":
	case s.ABI != "openmpi" && s.Library != "Open MPI":
		t.Layer = LayerOf(s.ControlVariable("CH4_NETMOD"))
	case s.Settings["OMPI_MCA_pml"] == "cm":
		t.Layer = LayerOf(s.Settings["OMPI_MCA_mtl"])
	default:
		t.Layer = LayerOf(s.Settings["OMPI_MCA_pml"])
	}
	if t.Layer == LayerOFI && t.Provider == "" {
		t.Provider = s.namedProvider()
	}
	return t
}

// ControlVariable returns a setting of the MPICH family under any of its prefixes.
func (s *Setup) ControlVariable(name string) string {
	value := cmp.Or(s.Settings["MPIR_CVAR_"+name], s.Settings["MPICH_"+name])
	if s.Library == "MVAPICH" {
		return cmp.Or(s.Settings["MVP_"+name], value)
	}
	return value
}

// namedProvider returns the provider if the settings allow just one. In "tcp;ofi_rxm" it is the first.
func (s *Setup) namedProvider() string {
	own := s.ControlVariable("OFI_USE_PROVIDER")
	switch s.Library {
	case "Open MPI":
		own = cmp.Or(s.Settings["OMPI_MCA_mtl_ofi_provider_include"], s.Settings["OMPI_MCA_opal_common_ofi_provider_include"])
	case "Intel MPI":
		own = s.Settings["I_MPI_OFI_PROVIDER"]
	}
	var named string
	for _, value := range []string{own, s.Settings["FI_PROVIDER"]} {
		if value == "" || strings.ContainsAny(value, ",^") {
			continue
		}
		name, _, _ := strings.Cut(strings.ToLower(value), ";")
		if named != "" && named != name {
			return ""
		}
		named = name
	}
	return named
}
