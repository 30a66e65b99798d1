package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"mpitrace/analyze/fleet"
	"mpitrace/export/html"
	"mpitrace/internal/present/textreport"
	"mpitrace/internal/spool"
	"mpitrace/trace"
)

var fleetCommand = command{
	name:    "fleet",
	args:    "[flags] FOLDER...",
	summary: "sum up many jobs: what goes wrong most, and which hosts are involved",
	help: `
It reads a site's spool, or any folders of traces. It gives the core-hours lost to hangs, deaths and
waiting, the jobs to look at first, the hosts and links that are in trouble more often than chance
allows, and with a date what got worse since. Files that are foreign, damaged or still being written
are counted and skipped. It exits with 1 if the jobs of several users hung or died of one host.

  mpitrace fleet --since 7d /var/spool/mpitrace
  mpitrace fleet --host 'n[001-064]' --html fleet.html /var/spool/mpitrace
  mpitrace fleet --metrics /var/lib/prometheus/node-exporter/mpitrace.prom /var/spool/mpitrace`,
	setup: func(flags *pflag.FlagSet) runFunc {
		var s sideBySide
		s.declareForms(flags, "plots over time and all tables")
		now := time.Now()
		opts := fleet.Options{Zone: now.Location()}
		declareFleetFilters(flags, &opts, now)
		counters := declareFleetMetrics(flags)
		return func(folders []string) error {
			if err := checkFleet(folders, opts, s.page); err != nil {
				return err
			}
			if counters.wanted() {
				return counters.run(folders, now)
			}
			found := readFleet(folders, now)
			if len(found.jobs) == 0 && found.skipped.Unfinished == 0 {
				return found.emptyError(folders)
			}
			result := fleet.Analyze(found.jobs, found.skipped, opts)
			return show(&s, result, result, textreport.Fleet, html.WriteFleet)
		}
	},
}

func declareFleetFilters(flags *pflag.FlagSet, opts *fleet.Options, now time.Time) {
	flags.Func("since", "only jobs that started at this `DATE` or age, or later, such as 2026-12-01 or 7d. Earlier ones show what got worse", func(text string) (err error) {
		opts.Since, _, err = parseDate(text, now)
		return err
	})
	flags.Func("until", "only jobs that started up to this `DATE` or age. A day counts in full", func(text string) (err error) {
		_, opts.Until, err = parseDate(text, now)
		return err
	})
	flags.Func("worse-since", "show what got worse since this `DATE` or age, and leave out no job for it", func(text string) (err error) {
		opts.WorseSince, _, err = parseDate(text, now)
		return err
	})
	flags.Func("user", "only jobs of these `USERS`, with commas between", addNames(&opts.Users, userNames))
	flags.Func("program", "only jobs of these `PROGRAMS` or scripts; * and ? match as in the shell", addNames(&opts.Programs, commaNames))
	flags.Func("host", "only jobs that used any of these `HOSTS`, such as n[001-064],gpu3", addNames(&opts.Hosts, hostNames))
}

func addNames(to *fleet.Names, parse func(string) ([]string, error)) func(string) error {
	return func(text string) error {
		names, err := parse(text)
		if err == nil && len(names) == 0 {
			return errors.New("want a name")
		}
		for _, name := range names {
			to.Add(name)
		}
		return err
	}
}

func commaNames(text string) (names []string, _ error) {
	for name := range strings.SplitSeq(text, ",") {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	return names, nil
}

// userNames takes a number for the name of that user too.
func userNames(text string) ([]string, error) {
	names, err := commaNames(text)
	for _, name := range names {
		if uid, err := strconv.Atoi(name); err == nil {
			names = append(names, spool.UserName(uid))
		}
	}
	return names, err
}

var (
	hostItems  = regexp.MustCompile(`^(?:[^\[\],]*(?:\[\d{1,9}(?:-\d{1,9})?(?:,\d{1,9}(?:-\d{1,9})?)*\][^\[\],]*)?(?:,|$))*$`)
	hostRange  = regexp.MustCompile(`(\d+)-(\d+)`)
	hostRanges = regexp.MustCompile(`\[.*?\]`)
	hostGap    = regexp.MustCompile(`[\s,]+`)
)

// hostNames refuses what HostList would pass over in silence.
func hostNames(text string) ([]string, error) {
	const most = 1 << 16
	text = hostGap.ReplaceAllString(strings.TrimSpace(text), ",")
	if !hostItems.MatchString(text) {
		return nil, errors.New("want hosts such as n007, n[001-064,100] or 'gpu*', with one pair of brackets at most in each")
	}
	for _, span := range hostRange.FindAllStringSubmatch(strings.Join(hostRanges.FindAllString(text, -1), ""), -1) {
		first, _ := strconv.Atoi(span[1]) // hostItems has checked both
		if last, _ := strconv.Atoi(span[2]); last < first {
			return nil, fmt.Errorf("the range %s runs backwards", span[0])
		}
	}
	names := trace.HostList(text).Names()
	if len(names) >= most {
		return nil, fmt.Errorf("want fewer than %d hosts", most)
	}
	return names, nil
}

func checkFleet(folders []string, opts fleet.Options, page string) error {
	switch {
	case len(folders) == 0 || slices.Contains(folders, ""):
		return usagef("name a spool, or folders of traces")
	case !opts.Until.IsZero() && !opts.Since.Before(opts.Until):
		return usagef("--since is %s, and --until ends before that", fleet.Date(opts.Since))
	}
	for _, folder := range folders {
		if _, err := os.Stat(folder); err != nil {
			return fmt.Errorf("cannot read %s: %w", folder, errors.Unwrap(err))
		}
	}
	if page == "" {
		return nil
	}
	return checkOutput(page, folders...)
}
