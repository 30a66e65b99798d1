package redact

import "net/netip"

// addresses gives two IP addresses aliases that begin alike for as many bits as they do, so every
// subnet keeps its members. The first address below a prefix takes its lowest free place. So an
// alias depends on the order of arrival and on common prefixes, and never on an address's own bits.
type addresses struct {
	known map[netip.Addr]netip.Addr
	// networks numbers the first 8 bits of IPv4 addresses, and the first 16 of IPv6.
	networks4, networks6 counter[netip.Prefix]
	flipped              map[netip.Prefix]bool // whether the bit after a prefix is
}

// firstOctet goes through 10 and the reserved 240 to 254, before it takes anybody's. It is never 127.
func firstOctet(n int) byte {
	for _, span := range [][2]int{{10, 10}, {240, 254}, {11, 126}, {128, 239}, {0, 9}} {
		if size := span[1] - span[0] + 1; n > size {
			n -= size
		} else {
			return byte(span[0] + n - 1)
		}
	}
	return 255
}

// alias maps so many leading bits, and clears the rest.
func (a *addresses) alias(address netip.Addr, bits int) netip.Addr {
	if a.flipped == nil {
		a.flipped, a.known = map[netip.Prefix]bool{}, map[netip.Addr]netip.Addr{}
	}
	given, network := address.AsSlice(), 16
	alias := make([]byte, len(given))
	switch {
	case address.Is4():
		network = 8
		alias[0] = firstOctet(a.networks4.of(netip.PrefixFrom(address, network).Masked()))
	case address.IsLinkLocalUnicast():
		alias[0], alias[1] = 0xfe, 0x80
	default:
		alias[0], alias[1] = 0xfd, byte(a.networks6.of(netip.PrefixFrom(address, network).Masked())-1)
	}
	for i := network; i < bits; i++ {
		mask, above := byte(0x80)>>(i%8), netip.PrefixFrom(address, i).Masked()
		set := given[i/8]&mask != 0
		if _, seen := a.flipped[above]; !seen {
			a.flipped[above] = set != (i == address.BitLen()-1)
		}
		if set != a.flipped[above] {
			alias[i/8] |= mask
		}
	}
	mapped, _ := netip.AddrFromSlice(alias)
	return mapped
}

func namesNobody(address netip.Addr) bool {
	return !address.IsValid() || address.IsLoopback() || address.IsUnspecified()
}

func (r *redactor) address(given netip.Addr) netip.Addr {
	alias := given.WithZone("").Unmap()
	if bare := alias; !namesNobody(bare) {
		if alias = r.addresses.known[bare]; !alias.IsValid() {
			alias = r.addresses.alias(bare, bare.BitLen())
			r.addresses.known[bare] = alias
		}
	}
	if given.Is4In6() {
		alias = netip.AddrFrom16(alias.As16())
	}
	return alias.WithZone(r.text(given.Zone(), device))
}

// prefix takes a subnet's zeros for no address. Beside one that is known, hosts' own bits would show.
func (r *redactor) prefix(p netip.Prefix) netip.Prefix {
	if a := p.Addr(); p == p.Masked() && !p.IsSingleIP() && !namesNobody(a) && !a.Is4In6() {
		return netip.PrefixFrom(r.addresses.alias(a, p.Bits()), p.Bits()).Masked()
	}
	return netip.PrefixFrom(r.address(p.Addr()), p.Bits())
}

// addressText returns false unless the text is an address, with a port or a prefix's length or neither.
func (r *redactor) addressText(text string) (string, bool) {
	if p, err := netip.ParsePrefix(text); err == nil {
		return r.prefix(p).String(), true
	}
	if a, err := netip.ParseAddr(text); err == nil {
		return r.address(a).String(), true
	}
	if a, err := netip.ParseAddrPort(text); err == nil {
		return netip.AddrPortFrom(r.address(a.Addr()), a.Port()).String(), true
	}
	return "", false
}
