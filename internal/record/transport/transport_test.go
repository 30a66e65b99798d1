package transport

import (
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"mpitrace/trace"
)

func TestLayerOfTheMPICHFamily(t *testing.T) {
	for _, c := range []struct {
		setup trace.Setup
		text  string
		want  trace.Layer
	}{
		{trace.Setup{}, "MPICH Version:\t3.2\nMPICH Device:\tch3:nemesis\n", trace.LayerCH3},
		{trace.Setup{}, "MPICH Version:\t3.2\nMPICH Device:\tch3:nemesis:mxm\n", ""},
		{trace.Setup{}, "MPICH Device:    ch4:ofi\nMPICH configure: --with-ucx\n", trace.LayerOFI},
		{trace.Setup{}, "MPICH Device:    ch4:ucx ofi\n", trace.LayerUCX},
		{trace.Setup{Settings: map[string]string{"MPIR_CVAR_CH4_NETMOD": "ofi"}}, "MPICH Device:    ch4:ucx ofi\n", trace.LayerOFI},
		{trace.Setup{}, "MVAPICH2 Version      :\t2.3.7\nMVAPICH2 Device       :\tch3:mrail\n", trace.LayerMRail},
		{trace.Setup{}, "MVAPICH2 Device       :\tch3:psm\n", trace.LayerPSM2},
		{trace.Setup{Library: "Intel MPI", Version: "2021.6"}, "", trace.LayerOFI},
		{trace.Setup{Library: "Intel MPI", Version: "2018.4"}, "", ""},
		{trace.Setup{Library: "Cray MPICH", Path: "/opt/cray/pe/mpich/8.1.28/ucx/gnu/12.3/lib/libmpi_gnu.so.12"}, "", trace.LayerUCX},
		{trace.Setup{Library: "Some MPI"}, "Some MPI 1.0", ""},
	} {
		if got := layerOfBuild(&c.setup, c.text); got != c.want {
			t.Errorf("%v with %q: got %q, want %q", c.setup, c.text, got, c.want)
		}
	}
}

func TestOnlyALonePluginProvesALayer(t *testing.T) {
	for mapped, want := range map[string]trace.Layer{
		"mca_pml_ucx.so mca_pml_ucx.so mca_btl_tcp.so": trace.LayerUCX,
		"mca_pml_cm.so mca_mtl_psm2.so libucp.so.0":    trace.LayerPSM2,
		"mca_pml_ob1.so mca_pml_ucx.so":                "",
		"libmpi.so.40 libucp.so.0 libfabric.so.1":      "",
	} {
		var r rank
		for name := range strings.FieldsSeq(mapped) {
			r.areas = append(r.areas, &procfs.ProcMap{Pathname: "/nowhere/" + name})
		}
		if got := r.selectedByOpenMPI(strings.NewReader("")); got.Layer != "" {
			t.Errorf("memory that can't be read gives %v", got)
		}
		if got := r.keptByOpenMPI().Layer; got != want {
			t.Errorf("%s: got %q, want %q", mapped, got, want)
		}
	}
}
