package main

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	age       = regexp.MustCompile(`^(?:now ?- ?|-|last )?((?:\d+(?:\.\d+)?)?) ?([a-z]+)(?: ago)?$`)
	timeOfDay = regexp.MustCompile(`^(.*?)(?:^|[ t_])(\d\d?:\d\d(?::\d\d(?:\.\d+)?)?) ?(z|utc|[+-]\d\d:?\d\d)?$`)
	ordinal   = regexp.MustCompile(`(\d)(?:st|nd|rd|th)\b`)
	// 01/02/2026 is missing, since it means January in one country and February in the next.
	dayLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2.1.2006", "2-Jan-2006", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006",
		"2 Jan", "2 January", "Jan 2", "January 2",
	}
	monthLayouts = []string{"2006-1", "Jan 2006", "January 2006"}

	errNoDate = errors.New(`want a date such as 2026-12-01, "2026-12-01 14:30", "1 Dec" or yesterday, or an age such as 36h or 2w`)
)

// parseDate reads a date or an age, in the zone of now. A day or a month lasts from first to end,
// and for a moment the two are equal.
func parseDate(text string, now time.Time) (first, end time.Time, err error) {
	text = ordinal.ReplaceAllString(strings.Join(strings.Fields(strings.ToLower(strings.ReplaceAll(text, ",", " "))), " "), "$1")
	if day, ok := parseDay(text, now); ok {
		return day, day.AddDate(0, 0, 1), nil
	}
	for _, layout := range monthLayouts {
		if month, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return month, month.AddDate(0, 1, 0), nil
		}
	}
	moment, ok := parseMoment(text, now)
	if !ok {
		if moment, ok = parseAge(text, now); !ok {
			return first, end, errNoDate
		}
	}
	return moment, moment, nil
}

// parseDay takes a weekday, or a date without a year, for the latest one.
func parseDay(text string, now time.Time) (time.Time, bool) {
	today := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, now.Location())
	for back := range 8 {
		day := today.AddDate(0, 0, -back)
		name := strings.ToLower(day.Weekday().String())
		if text == name || text == name[:3] || back > 0 && text == "last "+name || back < 2 && text == []string{"today", "yesterday"}[back] {
			return day, true
		}
	}
	for _, layout := range dayLayouts {
		day, err := time.ParseInLocation(layout, text, now.Location())
		if err != nil {
			continue
		}
		if !strings.Contains(layout, "2006") {
			if day = time.Date(now.Year(), day.Month(), day.Day(), 0, 0, 0, 0, now.Location()); day.After(now) {
				day = day.AddDate(-1, 0, 0)
			}
		}
		return day, true
	}
	return time.Time{}, false
}

func parseMoment(text string, now time.Time) (time.Time, bool) {
	parts := timeOfDay.FindStringSubmatch(text)
	if parts == nil {
		return now, text == "now"
	}
	day, known := parseDay(parts[1], now)
	if parts[1] == "" {
		day, known = parseDay("today", now)
	}
	clock, zone := parts[2], strings.NewReplacer(":", "", "z", "+0000", "utc", "+0000").Replace(parts[3])
	if strings.Count(clock, ":") == 1 {
		clock += ":00"
	}
	layout := time.DateTime
	if zone != "" {
		layout += "-0700"
	}
	moment, err := time.ParseInLocation(layout, day.Format(time.DateOnly)+" "+clock+zone, now.Location())
	return moment, known && err == nil
}

// parseAge takes "36h", "2 weeks ago", "last month" or sacct's "now-7days". A bare number has no clear unit.
func parseAge(text string, now time.Time) (time.Time, bool) {
	const day, longest = 24 * time.Hour, 200 * 365 * 24 * time.Hour
	units := map[string]time.Duration{"d": day, "day": day, "w": 7 * day, "week": 7 * day, "mo": 30 * day, "month": 30 * day, "y": 365 * day, "year": 365 * day}
	if parts := age.FindStringSubmatch(text); parts != nil {
		if parts[1] == "" {
			parts[1] = "1"
		}
		count, _ := strconv.ParseFloat(parts[1], 64) // the pattern has checked it
		if unit := units[strings.TrimSuffix(parts[2], "s")]; unit > 0 {
			return now.Add(-time.Duration(min(count*float64(unit), float64(longest)))), true
		}
		text = parts[1] + parts[2]
	}
	d, err := parseDuration(strings.TrimSuffix(text, " ago"))
	return now.Add(-d), err == nil && d > 0 && strings.ContainsAny(text, "hms")
}
