package preflight

import (
	"fmt"
	"math/bits"
	"net/netip"
	"testing"

	"mpitrace/trace"
)

func TestRoundsAreFewAndDisjoint(t *testing.T) {
	for n := 2; n <= 4096; n += 1 + n/40 {
		rounds := pairings(n)
		if len(rounds) > max(4, bits.Len(uint(n))) {
			t.Errorf("%d hosts take %d rounds", n, len(rounds))
		}
		met, peers := map[[2]int]bool{}, make([]int, n)
		for _, pairs := range rounds {
			busy := map[int]bool{}
			for _, pair := range pairs {
				a, b := min(pair[0], pair[1]), max(pair[0], pair[1])
				if a == b || busy[a] || busy[b] || met[[2]int{a, b}] {
					t.Fatalf("of %d hosts, %d and %d are busy or have met", n, a, b)
				}
				busy[a], busy[b], met[[2]int{a, b}] = true, true, true
				peers[a]++
				peers[b]++
			}
		}
		for host, count := range peers {
			if count < min(n-1, 3) {
				t.Fatalf("of %d hosts, %d meets only %d", n, host, count)
			}
		}
	}
}

func TestRails(t *testing.T) {
	for name, c := range map[string]struct {
		addresses [2][]string
		want      string // for the first host
	}{
		"two subnets":            {[2][]string{{"10.0.0.1/24", "10.0.1.1/24"}, {"10.0.1.2/24", "10.0.0.2/24"}}, "[{10.0.0.0/24 10.0.0.1} {10.0.1.0/24 10.0.1.1}]"},
		"two NICs on one subnet": {[2][]string{{"10.0.0.1/24", "10.0.0.11/24"}, {"10.0.0.2/24", "10.0.0.12/24"}}, "[{10.0.0.0/24 10.0.0.1} {10.0.0.0/24 #2 10.0.0.11}]"},
		"docker0 on each":        {[2][]string{{"10.0.0.1/24", "172.17.0.1/16"}, {"10.0.0.2/24", "172.17.0.1/16"}}, "[{10.0.0.0/24 10.0.0.1}]"},
		"one host's own network": {[2][]string{{"10.0.0.1/24", "10.9.0.1/24"}, {"10.0.0.2/24"}}, "[{10.0.0.0/24 10.0.0.1}]"},
		"routed":                 {[2][]string{{"10.0.0.1/31"}, {"10.0.0.3/31"}}, "[{routed eth0 10.0.0.1}]"},
	} {
		var hosts []*trace.Host
		for _, addresses := range c.addresses {
			h := &trace.Host{Network: &trace.Network{}, Probe: &trace.HostTest{}}
			for i, address := range addresses {
				h.Network.NICs = append(h.Network.NICs, trace.NIC{Device: trace.Device{Name: fmt.Sprint("eth", i)}, Addresses: []netip.Prefix{netip.MustParsePrefix(address)}})
			}
			hosts = append(hosts, h)
		}
		if assignRails(hosts); fmt.Sprint(hosts[0].Probe.Rails) != c.want {
			t.Errorf("%s: got %v", name, hosts[0].Probe.Rails)
		}
	}
}
