package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"mpitrace/analyze/fleet"
	"mpitrace/export/metrics"
	"mpitrace/export/otlp"
	"mpitrace/internal/present/term"
	"mpitrace/internal/present/words"
)

// fleetMetrics is fleet as cron runs it: it prints nothing unless something is wrong.
type fleetMetrics struct {
	flags    *pflag.FlagSet
	textfile string
	endpoint string
}

func declareFleetMetrics(flags *pflag.FlagSet) *fleetMetrics {
	m := &fleetMetrics{flags: flags}
	flags.Var((*textfileValue)(&m.textfile), "metrics", "instead of a report, add new jobs to the counters in the Prometheus textfile `FILE.prom`")
	flags.StringVar(&m.endpoint, "metrics-endpoint", "", "also send those counters as OTLP metrics to this `URL`")
	return m
}

func (m *fleetMetrics) wanted() bool { return m.textfile != "" || m.endpoint != "" }

func (m *fleetMetrics) check() (err error) {
	m.flags.Visit(func(f *pflag.Flag) {
		if !strings.HasPrefix(f.Name, "metrics") {
			err = usagef("--metrics counts every job and makes no report, so it takes no --%s", f.Name)
		}
	})
	switch {
	case m.textfile == "":
		return usagef("--metrics-endpoint needs --metrics FILE.prom, beside which the totals are kept")
	case err == nil && m.endpoint != "":
		return otlp.Metrics.CheckEndpoint(m.endpoint)
	}
	return err
}

func (m *fleetMetrics) run(folders []string, now time.Time) error {
	const lockWait = time.Minute
	if err := m.check(); err != nil {
		return err
	}
	found := readFleet(folders, now)
	// Of a job's copies the first one counts.
	slices.SortFunc(found.jobs, func(a, b *fleet.Job) int { return cmp.Compare(b.Written, a.Written) })
	jobs := make([]metrics.Job, len(found.jobs))
	for i, j := range found.jobs {
		jobs[i] = metrics.JobOf(&j.Summary, j.UID)
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	totals, err := metrics.Count(ctx, m.textfile, jobs)
	var notices []string
	if err == nil && m.endpoint != "" {
		notices, err = totals.Send(context.Background(), m.endpoint)
	}
	if n := found.skipped.Unreadable; n > 0 {
		first := found.skipped.Examples[0]
		notices = append(notices, fmt.Sprintf("the counters lack %s that can't be read, such as %s: %s", words.Count(n, "file"), first.Path, first.Reason))
	}
	for _, notice := range notices {
		fmt.Fprintln(os.Stderr, "mpitrace:", term.Safe(notice))
	}
	return err
}
