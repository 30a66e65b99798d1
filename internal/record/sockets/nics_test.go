package sockets

import (
	"fmt"
	"slices"
	"testing"

	"mpitrace/internal/test/mpitest"
)

func TestStackedInterfacesAreRecordedWithWhatTheyRunOn(t *testing.T) {
	mpitest.InsideLab(t, func(lab *mpitest.Lab) {
		lab.Exec("h1", "sh", "-ec", `
			ip link add name br0 up type bridge
			ip link set eth0 master br0
			ip link add name br1 up type bridge
			ip link add name guest master br1 up type veth peer name inside`).OK(t)
		want := []string{"br0 in  on ", "br1 in  on ", "eth0 in br0 on ", "guest in br1 on "}
		for kind, arguments := range map[string]string{"macvlan": "", "vlan": "id 5", "vxlan": "id 5 dstport 4789 dev br0"} {
			// Kernels differ in the kinds that they have.
			if lab.Exec("h1", "sh", "-c", fmt.Sprintf("ip link add link br0 name x%s master br1 up type %[1]s %s", kind, arguments)).Run(t).Status == 0 {
				t.Log("this kernel has", kind)
				// Beside another port, a veth leads to a guest.
				want = append(slices.DeleteFunc(want, func(nic string) bool { return nic == "guest in br1 on " }), "x"+kind+" in br1 on br0")
			}
		}
		w := watchThisProcess(t, "off")
		w.SampleNICs()
		var got []string
		for _, nic := range w.State().NICs {
			got = append(got, fmt.Sprintf("%s in %s on %s", nic.Name, nic.Master, nic.Parent))
		}
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
