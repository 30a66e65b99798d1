package redact

import (
	"fmt"
	"regexp"
	"strings"
)

func (r *redactor) user(name string) string     { return fmt.Sprint("user", r.users.of(name)) }
func (r *redactor) job(name string) string      { return fmt.Sprint("job", r.jobs.of(name)) }
func (r *redactor) batchJob(name string) string { return fmt.Sprint("batch", r.batchJobs.of(name)) }
func (r *redactor) identity(id string) string   { return fmt.Sprint("id", r.identities.of(id)) }

// host keeps apart the short name, by which launchers and hosts may agree, and the domain.
func (r *redactor) host(name string) string {
	if alias, ok := r.addressText(name); ok {
		return alias
	}
	if name == "localhost" {
		return name
	}
	short, domain, qualified := strings.Cut(name, ".")
	alias := fmt.Sprintf("host%0*d", r.hostDigits, r.hosts.of(short))
	if qualified {
		alias += fmt.Sprint(".domain", r.domains.of(domain))
	}
	return alias
}

// alias returns anonA, anonB and so on. With digits, different files would pass for one series.
func (r *redactor) alias(name string) string {
	var letters string
	for n := r.names.of(name); n > 0; n = (n - 1) / 26 {
		letters = string(rune('A'+(n-1)%26)) + letters
	}
	return "anon" + letters
}

// usualDevice has the names that the kernel and udev make of a driver or a slot. It lacks those that
// hold a MAC address or a GUID, such as enx0c42a1b2c3d4, and those that a site chose.
var usualDevice = regexp.MustCompile(`^(lo|((eth|em|ib|bond|br|team|vlan|docker|virbr|tun|tap|hsn|cxi|rxe|siw|opa|irdma|qib|qedr|bnxt_re|` +
	`(mlx4|mlx5|mlx5_bond|mlx5_ib|hfi1|efa|rxe|usnic|hns|mana|erdma|ionic)_?|p\dp)\d{1,3}|` +
	`(en|ib|roce|rdma|op|iw|wl)(P\d{1,5})?[ops]\d{1,5}((np|[sfdnuv])\d{1,3})*)(\.\d{1,4})?)$`)

func (r *redactor) device(name string) string {
	adapter, port, hasPort := strings.Cut(name, ":")
	if !usualDevice.MatchString(adapter) {
		adapter = r.alias(adapter)
	}
	if hasPort {
		return adapter + ":" + r.prose(port)
	}
	return adapter
}

var predefinedComm = regexp.MustCompile(`^(MPI_COMM_(WORLD|SELF|PARENT)|PETSC_COMM_(WORLD|SELF))$`)

// commName treats any other name as a path, which that of a file is.
func (r *redactor) commName(name string) string {
	if predefinedComm.MatchString(name) {
		return name
	}
	return r.path(name, false)
}

var word = regexp.MustCompile(`[\pL\pN]+`)

// withoutPrivate replaces only the users, hosts, jobs and devices that a text names.
func (r *redactor) withoutPrivate(text string) string {
	const (
		mostWords = 8
		shortest  = 3 // below that, chance explains a match
	)
	var changed strings.Builder
	words, done := word.FindAllStringIndex(text, -1), 0
	for first := 0; first < len(words); first++ {
		for last := min(first+mostWords, len(words)) - 1; last >= first; last-- {
			name := text[words[first][0]:words[last][1]]
			if alias, found := r.private[strings.ToLower(name)]; found && len(name) >= shortest {
				changed.WriteString(text[done:words[first][0]] + alias)
				done, first = words[last][1], last
				break
			}
		}
	}
	return changed.String() + text[done:]
}
