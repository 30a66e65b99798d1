// Package words spells ranks, sizes, times and places the same way in every report.
package words

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"mpitrace/trace"
)

// Size returns "150 MiB", "1.5 KiB" or "4 B".
func Size[N int | int64 | uint64](bytes N) string {
	if bytes < 0 {
		return "an unknown size"
	}
	return strings.Replace(humanize.IBytes(uint64(bytes)), ".0 ", " ", 1)
}

// Rate returns "108 MB/s".
func Rate(bytesPerSecond float64) string {
	return humanize.Bytes(uint64(max(bytesPerSecond, 0))) + "/s"
}

// Number returns "1,234,567".
func Number[N int | int32 | int64 | uint64](n N) string { return humanize.Comma(int64(n)) }

// Count returns "1 rank" or "1,024 ranks", for a noun whose plural ends in a plain s.
func Count[N int | int32 | int64 | uint64](n N, noun string) string {
	return Number(n) + " " + Agree(n, noun, noun+"s")
}

// Agree picks the word that goes with n things: Agree(n, "waits", "wait").
func Agree[N int | int32 | int64 | uint64](n N, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// Duration returns two or three digits: "850ns", "12ms", "2.1s", "42s", "1h2m5s".
func Duration(d time.Duration) string {
	unit := time.Nanosecond
	for unit < time.Second && d >= 100*unit {
		unit *= 10
	}
	return max(d, 0).Round(unit).String()
}

// Seconds is Duration for the figures of a report.
func Seconds(seconds float64) string { return Duration(time.Duration(seconds * float64(time.Second))) }

// Percent returns "12%", and never more than "100%".
func Percent(part, whole float64) string {
	if part <= 0 {
		return "0%"
	}
	return fmt.Sprintf("%.0f%%", 100*part/max(whole, part))
}

// Ordinal returns "1st" or "1,204th".
func Ordinal(n uint64) string {
	return Number(n) + strings.TrimLeft(humanize.Ordinal(int(n%100)), "0123456789")
}

// Site returns "load_mesh (solver.c:118)", or as much of that as the program's symbols give.
func Site(s *trace.Site) string {
	switch {
	case s == nil || s.Module == "" && s.Function == "" && s.Line == 0:
		return "an unknown place"
	case s.Line > 0 && s.Function != "":
		return fmt.Sprintf("%s (%s:%d)", s.Function, path.Base(s.File), s.Line)
	case s.Line > 0:
		return fmt.Sprintf("%s:%d", path.Base(s.File), s.Line)
	case s.Function != "":
		return fmt.Sprintf("%s+%#x (%s)", s.Function, s.Within, path.Base(s.Module))
	}
	return fmt.Sprintf("%s+%#x", path.Base(s.Module), s.Offset)
}

// List returns "a", "a and b" or "a, b and c", and past six items "a, b, ... and 94 more".
func List(items []string) string {
	const most = 6
	switch n := len(items); {
	case n < 2:
		return strings.Join(items, "")
	case n > most:
		return strings.Join(items[:most-1], ", ") + " and " + Number(n-most+1) + " more"
	default:
		return strings.Join(items[:n-1], ", ") + " and " + items[n-1]
	}
}

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Shell quotes a name from a trace for a command that the reader may paste.
func Shell(name string) string {
	if shellSafe.MatchString(name) {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}
