package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"mpitrace/internal/record/doctor"
	"mpitrace/internal/record/launch"
	"mpitrace/internal/spool"
)

// Nobody asked for a recording in site mode. So a serial phase must be long to be called a stall,
// and a trace must be small enough to seal in a moment.
const (
	siteStallAfter   = 10 * time.Minute
	siteMaxSize      = 64 << 20
	siteMaxTotalSize = 256 << 20
)

// siteSettings are those of a recording, and those that only site mode has.
type siteSettings struct {
	launch.Options
	spool    launch.Spool
	disabled bool
}

// declare sets the defaults, and returns every key of a configuration file as a flag.
func (s *siteSettings) declare() *pflag.FlagSet {
	keys := pflag.NewFlagSet("", pflag.ContinueOnError)
	declareOptions(keys, &s.Options)
	s.StallAfter, s.MaxSize, s.MaxTotalSize, s.spool.Limits = siteStallAfter, siteMaxSize, siteMaxTotalSize, spool.DefaultLimits
	keys.Var((*offValue)(&s.disabled), "enabled", "")
	keys.Func("spool", "", func(text string) error {
		if err := (*pathValue)(&s.spool.Dir).Set(text); err != nil || filepath.IsAbs(s.spool.Dir) {
			return err
		}
		return errors.New("want a path that begins with / or ~/")
	})
	keys.Func("share", "", func(text string) error {
		if s.spool.Share = strings.EqualFold(text, "trace"); !s.spool.Share && !strings.EqualFold(text, "summary") {
			return errors.New("want summary or trace")
		}
		return nil
	})
	keys.Func("spool-size", "", func(text string) error { return setSpoolSize(&s.spool.Limits, text) })
	keys.Func("spool-age", "", func(text string) (err error) {
		s.spool.Limits.Age, err = spool.ParseAge(text)
		return err
	})
	return keys
}

func isSpoolLimit(f *pflag.Flag) bool { return f.Name == "spool-size" || f.Name == "spool-age" }

// settleSite returns the settings for a job in site mode, or why it is not recorded. A wrong line of
// the site's is left out. One of the user's might be an opt-out, and so counts as that.
func settleSite(user, site confFile) (s siteSettings, err error) {
	if user.problems != nil {
		return s, fmt.Errorf("%s has a mistake", user.path)
	}
	sources, err := complete(declaredIn(s.declare()), user, site)
	switch {
	case err != nil:
		return s, err
	case s.disabled:
		return s, fmt.Errorf("turned off by %s", map[source]string{fromSiteFile: site.path, fromUserFile: user.path, fromCaller: "MPITRACE_ENABLED"}[sources["enabled"]])
	case sources["output"] >= fromUserFile:
		s.spool.Dir = ""
	case s.spool.Dir == "" && sources["output"] == fromDefault:
		return s, fmt.Errorf("%s names no spool", site.path)
	}
	return s, checkValues(s.Options)
}

// configureRank answers a rank in site mode. It has no stderr, so doctor tells what goes wrong here.
func configureRank() error {
	site := siteFile()
	s, err := settleSite(userFile(), site)
	if err != nil {
		return err
	}
	if site.problems != nil {
		s.spool.Limits = spool.Limits{} // the wrong line may be a limit far above the default
	}
	return launch.Configure(s.Options, s.spool)
}

func describeSite() doctor.Site {
	user, site := userFile(), siteFile()
	s, err := settleSite(user, site)
	d := doctor.Site{Off: err, Spool: s.spool.Dir, Output: s.Output, KeepFree: s.KeepFree, Problems: slices.Concat(site.problems, user.problems)}
	for _, file := range []confFile{site, user} {
		if reachable(file.path) {
			d.Files = append(d.Files, file.path)
		}
	}
	return d
}

// siteSpool returns what the site's file alone says of the spool.
func siteSpool() (dir string, limits spool.Limits, mistakes error) {
	var s siteSettings
	site := siteFile()
	s.declare().VisitAll(func(f *pflag.Flag) { site.applyTo(f) })
	return s.spool.Dir, s.spool.Limits, errors.Join(site.problems...)
}
