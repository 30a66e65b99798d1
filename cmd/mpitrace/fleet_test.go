package main

import (
	"strings"
	"testing"
	"time"
)

func TestDatesAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2026, time.March, 11, 15, 30, 0, 0, time.FixedZone("", 3600)) // a Wednesday
	for want, texts := range map[string][]string{
		"2026-03-01 00:00 to 2026-03-02 00:00": {"2026-03-01", " 2026/3/1", "20260301", "1.3.2026", "1 Mar 2026", "March 1st, 2026", "01-MAR-2026", "mar 1"},
		"2025-12-24 00:00 to 2025-12-25 00:00": {"24 Dec"},
		"2026-02-01 00:00 to 2026-03-01 00:00": {"2026-02", "February 2026"},
		"2026-03-10 00:00 to 2026-03-11 00:00": {"yesterday", "Tuesday", "last tuesday", "tue"},
		"2026-03-01 14:05":                     {"2026-03-01 14:05", "2026-03-01T14:05:00", "2026-03-01T13:05:00Z", "2026-03-01T08:05:00.5-05:00", "2026-03-01 13:05 UTC", "1 March 14:05"},
		"2026-03-11 09:00":                     {"9:00", "today 09:00", "6h30m", "390 minutes ago", "6.5h"},
		"2026-03-04 15:30":                     {"7d", "1w", "7 days ago", "last week", "now-7days", "-7d", "168h"},
		"2026-03-11 15:30":                     {"now"},
		"refused":                              {"", "7", "01/02/2026", "2026-02-30", "2026-03-01 25:00", "soon", "3 parsecs"},
	} {
		for _, text := range texts {
			const layout = "2006-01-02 15:04"
			first, end, err := parseDate(text, now)
			got := first.In(now.Location()).Format(layout)
			if err != nil {
				got = "refused"
			} else if !end.Equal(first) {
				got += " to " + end.Format(layout)
			}
			if got != want {
				t.Errorf("%q: got %s, want %s", text, got, want)
			}
		}
	}
}

func TestHostsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"n[008-010,020],gpu3": "n008 n009 n010 n020 gpu3",
		"n[1, 2]-ib  a-9-1":   "n1-ib n2-ib a-9-1",
		"gpu*":                "gpu*",
		"n[1-4":               "refused",
		"n[4-1]":              "refused",
		"n[a-c]":              "refused",
		"r[1-2]n[1-2]":        "refused",
		"n[1-999999999]":      "refused",
	} {
		names, err := hostNames(text)
		if err != nil {
			names = []string{"refused"}
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%q: got %s", text, got)
		}
	}
}
