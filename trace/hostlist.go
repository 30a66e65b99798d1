package trace

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// HostList is a set of hosts in Slurm's notation: "gpu3,n[001-512,600]".
type HostList string

const (
	maxHostList    = 32 << 10 // bytes
	maxListedHosts = 1 << 16
)

var (
	// numberedHost finds the last number before the domain.
	numberedHost = regexp.MustCompile(`^([^.]*?)(\d{1,9})([^.\d]*(?:\..*)?)$`)
	listSyntax   = strings.NewReplacer(",", "?", "[", "?", "]", "?")
)

type hostName struct {
	prefix, digits, suffix string
	number                 int
}

// MakeHostList lists each name once. It leaves out those that don't fit in 32 KiB.
func MakeHostList(names []string) HostList {
	var hosts []hostName
	for _, name := range names {
		name = listSyntax.Replace(shortened(name, maxName))
		if parts := numberedHost.FindStringSubmatch(name); parts != nil {
			number, _ := strconv.Atoi(parts[2]) // nine digits at most
			hosts = append(hosts, hostName{parts[1], parts[2], parts[3], number})
		} else if name != "" {
			hosts = append(hosts, hostName{prefix: name})
		}
	}
	slices.SortFunc(hosts, func(a, b hostName) int {
		return cmp.Or(cmp.Compare(a.prefix, b.prefix), cmp.Compare(a.suffix, b.suffix), len(a.digits)-len(b.digits), a.number-b.number)
	})
	var list []byte
	for hosts = truncated(slices.Compact(hosts), maxListedHosts); len(hosts) > 0; {
		first, n := hosts[0], 1
		for n < len(hosts) && first.digits != "" && hosts[n].prefix == first.prefix && hosts[n].suffix == first.suffix {
			n++
		}
		numbers := first.digits
		if n > 1 {
			numbers = "[" + numberRanges(hosts[:n], maxHostList/2) + "]"
		}
		item := first.prefix + numbers + first.suffix + ","
		if len(list)+len(item) <= maxHostList {
			list = append(list, item...)
		}
		hosts = hosts[n:]
	}
	return HostList(strings.TrimSuffix(string(list), ","))
}

// numberRanges returns "001-512,600", and stops past some length.
func numberRanges(hosts []hostName, length int) string {
	var text []byte
	for len(hosts) > 0 && len(text) < length {
		first, n := hosts[0], 1
		for n < len(hosts) && hosts[n].digits == padded(first.number+n, len(first.digits)) {
			n++
		}
		if text = append(text, first.digits...); n > 1 {
			text = append(append(text, '-'), hosts[n-1].digits...)
		}
		text, hosts = append(text, ','), hosts[n:]
	}
	return strings.TrimSuffix(string(text), ",")
}

func padded(number, width int) string { return fmt.Sprintf("%0*d", width, number) }

// Names returns the hosts, 65,536 at most. It passes over what is malformed.
func (l HostList) Names() []string {
	var names []string
	for rest := string(l); rest != "" && len(names) < maxListedHosts; {
		end := strings.IndexAny(rest, ",[")
		if end < 0 || rest[end] == ',' {
			var name string
			if name, rest, _ = strings.Cut(rest, ","); name != "" && len(name) <= maxName {
				names = append(names, name)
			}
			continue
		}
		prefix := rest[:end]
		ranges, after, _ := strings.Cut(rest[end+1:], "]")
		var suffix string
		suffix, rest, _ = strings.Cut(after, ",")
		for span := range strings.SplitSeq(ranges, ",") {
			low, high, _ := strings.Cut(span, "-")
			first, lowErr := strconv.ParseUint(low, 10, 30)
			last, highErr := strconv.ParseUint(cmp.Or(high, low), 10, 30)
			if lowErr != nil || highErr != nil || len(prefix)+len(low)+len(suffix) > maxName {
				continue
			}
			for n := first; n <= last && len(names) < maxListedHosts; n++ {
				names = append(names, prefix+padded(int(n), len(low))+suffix)
			}
		}
	}
	return names
}
