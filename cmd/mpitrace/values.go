package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"mpitrace/internal/present/words"
	"mpitrace/shim/config"
)

var (
	unitWord  = regexp.MustCompile(`\s*\pL+\s*`)
	longUnits = map[string]string{
		"sec": "s", "secs": "s", "second": "s", "seconds": "s",
		"min": "m", "mins": "m", "minute": "m", "minutes": "m",
		"hr": "h", "hrs": "h", "hour": "h", "hours": "h",
	}
)

// parseDuration takes "90s", "1h 30m", "5 minutes" or a plain number of seconds.
func parseDuration(text string) (time.Duration, error) {
	text = unitWord.ReplaceAllStringFunc(strings.ToLower(strings.TrimSpace(text)), func(unit string) string {
		unit = strings.TrimSpace(unit)
		return cmp.Or(longUnits[unit], unit)
	})
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	return time.ParseDuration(text)
}

// durationValue is a time above zero.
type durationValue time.Duration

func (v *durationValue) Set(text string) error {
	d, err := parseDuration(text)
	if err != nil || d <= 0 {
		return errors.New("want a time above zero, such as 90s, 10m or 1h30m")
	}
	*v = durationValue(d)
	return nil
}

func (v *durationValue) String() string { return fmt.Sprintf("%gs", time.Duration(*v).Seconds()) }
func (v *durationValue) Type() string   { return "duration" }

// sizeValue takes "1GiB", "500 MB" or "1g". A bare letter is a power of two, as it is for Slurm and du.
type sizeValue int64

const smallestSize = 64 << 10

// ParseBytes drops every comma, and would read "1,5g" as 15 GiB.
var decimalComma = regexp.MustCompile(`,\d{0,2}(\D|$)`)

func (v *sizeValue) Set(text string) error {
	text = strings.ToLower(strings.TrimSpace(text))
	if strings.TrimRight(text, "kmgtp") != text {
		text += "ib"
	}
	size, err := humanize.ParseBytes(text)
	switch {
	case err != nil || size > math.MaxInt64 || decimalComma.MatchString(text):
		return errors.New("want a size such as 200MiB or 1.5g")
	case size < smallestSize:
		return fmt.Errorf("want at least %s", words.Size(smallestSize))
	}
	*v = sizeValue(size)
	return nil
}

func (v *sizeValue) String() string { return words.Size(int64(*v)) }
func (v *sizeValue) Type() string   { return "size" }

// modeValue is "auto", "on" or "off".
type modeValue string

func (v *modeValue) Set(text string) error {
	text = strings.ToLower(text)
	if !slices.Contains([]string{"auto", "on", "off"}, text) {
		return errors.New("want auto, on or off")
	}
	*v = modeValue(text)
	return nil
}

func (v *modeValue) String() string { return string(*v) }
func (v *modeValue) Type() string   { return "mode" }

// offValue is "on" or "off", and true for the latter.
type offValue bool

func (v *offValue) Set(text string) error {
	text = strings.ToLower(text)
	on, err := strconv.ParseBool(cmp.Or(switchWords[text], text))
	if err != nil {
		return errors.New("want on or off")
	}
	*v = offValue(!on)
	return nil
}

func (v *offValue) String() string {
	if *v {
		return "off"
	}
	return "on"
}

func (v *offValue) Type() string { return "mode" }

// rateValue is samples a second, "off" or "auto".
type rateValue int

const highestRate = 1000

func (v *rateValue) Set(text string) error {
	text = strings.ToLower(strings.TrimSpace(text))
	rate, named := map[string]int{"auto": config.AutoSample, "on": config.AutoSample, "off": 0}[text]
	if !named {
		var err error
		if rate, err = strconv.Atoi(strings.TrimSpace(strings.TrimSuffix(text, "hz"))); err != nil || rate < 0 || rate > highestRate {
			return fmt.Errorf("want a whole number of samples a second from 0 to %d, or auto", highestRate)
		}
	}
	*v = rateValue(rate)
	return nil
}

func (v *rateValue) String() string {
	if *v == config.AutoSample {
		return "auto"
	}
	return strconv.Itoa(int(*v))
}

func (v *rateValue) Type() string { return "rate" }

// pathValue is a place to write to.
type pathValue string

func (v *pathValue) Set(text string) error {
	// After -o $UNSET, the next flag would be lost.
	if len(text) > 1 && text[0] == '-' {
		return errors.New("want a path; if this is one, put ./ before it")
	}
	// Shells leave the tilde of --output=~/run.trace as it is.
	if text == "~" || strings.HasPrefix(text, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return err
		}
		text = home + text[1:]
	}
	*v = pathValue(text)
	return nil
}

func (v *pathValue) String() string { return string(*v) }
func (v *pathValue) Type() string   { return "path" }
