package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"mpitrace/internal/test/mpitest"
)

func confOf(t *testing.T, from source, text string) confFile {
	t.Helper()
	path := filepath.Join(t.TempDir(), confName)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return loadConfFile(from, path)
}

func TestAFileIsReadAsPeopleSaveIt(t *testing.T) {
	for _, text := range []string{
		"spool = /my spool#1\nstall-after = 5m\ncheck = on\n",
		"\ufeff# ours\r\nSpool=/my spool#1  # it's shared\r\n\r\n\tstall_after\t=\t5 minutes\r\ncheck",
		"; ours\rspool = \"/my spool#1\" # shared\r--stall-after=300\r--check # slow\r",
		"export MPITRACE_SPOOL='/my spool#1'\nMPITRACE_STALL_AFTER=1s\nstall-after\u00a0=\u00a05m\ncheck = Yes\notlp = # none\n",
	} {
		site := confOf(t, fromSiteFile, text)
		s, err := settleSite(confFile{}, site)
		if err != nil || site.problems != nil || s.spool.Dir != "/my spool#1" || s.StallAfter != 5*time.Minute || !s.Check || s.OTLP != "" {
			t.Errorf("%q gives %+v, %v, %v", text, s, err, site.problems)
		}
	}
}

func TestACommandKeepsItsQuotes(t *testing.T) {
	const command = `"$HOME/tell" -s 'job # 1' "$USER"`
	if got := confOf(t, fromUserFile, "on-stall = "+command+" # mail").entries; len(got) != 1 || got[0].value != command {
		t.Errorf("got %+v", got)
	}
}

func TestAWrongLineOfTheSiteIsNamedAndLeftOut(t *testing.T) {
	want, _ := settleSite(confFile{}, confOf(t, fromSiteFile, "spool = /spool"))
	for line, problem := range map[string]string{
		"kill-on-stall = yes": "only a job's owner", "--kill-on-stall": "only a job's owner", "on-stall = scancel $SLURM_JOB_ID": "only a job's owner",
		"bpf = on": "from starting", "stall-after = soon": "want a time", "stall-after": "want = and a value", "spool = here": "begins with /",
		"spol = /x": "no such setting", "share = all": "summary or trace", "otlp = ftp://x": "otlp", "max-size 1g": "want key = value", "spool-age = 3m": "spool-age",
	} {
		site := confOf(t, fromSiteFile, "spool = /spool\n"+line)
		if len(site.problems) != 1 || !regexp.MustCompile(`conf:2: .*`+problem).MatchString(site.problems[0].Error()) {
			t.Errorf("%q gives %v", line, site.problems)
		}
		if got, err := settleSite(confFile{}, site); got != want || err != nil {
			t.Errorf("%q gives %+v, %v", line, got, err)
		}
	}
}

func TestAFileThatIsNoSmallTextIsRefused(t *testing.T) {
	for text, problem := range map[string]string{"\xff\xfes\x00": "UTF-8", strings.Repeat("#", maxConfFile+1): "larger than"} {
		if err := errors.Join(confOf(t, fromSiteFile, text).problems...); err == nil || !strings.Contains(err.Error(), problem) {
			t.Errorf("got %v, want %q", err, problem)
		}
	}
}

func TestEachSourceOverridesTheNext(t *testing.T) {
	site := confOf(t, fromSiteFile, "spool = /spool\nspool-size = 1g\nshare = trace\nsample = 1\nmax-size = 1m\nkeep-free = 1m\notlp = http://localhost\noutput = a")
	user := confOf(t, fromUserFile, "sample = 2\nmax-size = 2m\nshare = summary\notlp =\nkill-on-stall")
	t.Setenv("MPITRACE_SAMPLE", "3")
	t.Setenv("MPITRACE_SPOOL_SIZE", "1t")
	s, err := settleSite(user, site)
	if err != nil || s.Sample != 3 || s.MaxSize != 2<<20 || s.KeepFree != 1<<20 || s.OTLP != "" || !s.KillOnStall ||
		s.spool.Share || s.spool.Dir != "/spool" || s.spool.Limits.Size != 1<<30 {
		t.Errorf("got %+v, %v", s, err)
	}
	if s, err := settleSite(confOf(t, fromUserFile, "output = mine"), site); err != nil || s.spool.Dir != "" || s.Output != "mine" {
		t.Errorf("the user's output gives %+v, %v", s, err)
	}
}

func TestAUserOptsOutOrIn(t *testing.T) {
	for _, c := range []struct {
		site, user string
		recorded   bool
	}{
		{"", "", true}, {"", "enabled = off", false}, {"", "enable = off", false}, {"", "spool-age = 0", false},
		{"enabled = off", "", false}, {"enabled = off", "enabled = on", true},
	} {
		if _, err := settleSite(confOf(t, fromUserFile, c.user), confOf(t, fromSiteFile, "spool = /spool\n"+c.site)); (err == nil) != c.recorded {
			t.Errorf("%+v gives %v", c, err)
		}
	}
}

func TestAnotherUsersFileIsRefused(t *testing.T) {
	mpitest.NeedRoot(t)
	path := confOf(t, fromUserFile, "on-stall = true").path
	mpitest.Must(t, os.Chown(path, 61002, -1))
	if file := loadConfFile(fromUserFile, path); file.entries != nil || len(file.problems) != 1 {
		t.Errorf("got %+v", file)
	}
}

func TestTheSitesEndpointsGetNoHeadersForAnother(t *testing.T) {
	const conf = "spool = /spool\notlp = http://localhost:1\nmetrics = http://localhost:1/otlp"
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "token=mine")
	for own, sent := range map[string]bool{"": false, "http://localhost:2": false, "http://localhost:1": true} {
		t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", own)
		if s, err := settleSite(confFile{}, confOf(t, fromSiteFile, conf)); err != nil || (s.OTLP != "") != sent || (s.Metrics != "") != sent {
			t.Errorf("with headers for %q: %+v, %v", own, s, err)
		}
		if s, err := settleSite(confOf(t, fromUserFile, conf), confFile{}); err != nil || s.OTLP == "" || s.Metrics == "" {
			t.Errorf("the user's own endpoints give %+v, %v", s, err)
		}
	}
}

func TestACommandTakesTheUsersFile(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", filepath.Dir(confOf(t, fromUserFile, "enabled = off\nstall-after = 7m").path))
	if opts, err := declareSettings(pflag.NewFlagSet("", pflag.ContinueOnError))(); err != nil || opts.StallAfter != 7*time.Minute {
		t.Errorf("got %+v, %v", opts, err)
	}
	t.Setenv("XDG_CONFIG_HOME", filepath.Dir(confOf(t, fromUserFile, "stall-after = soon").path))
	if _, err := declareSettings(pflag.NewFlagSet("", pflag.ContinueOnError))(); err == nil || !strings.Contains(err.Error(), "conf:1: stall-after") {
		t.Errorf("got %v", err)
	}
}

func TestTheSitesFileLiesInTheInstallation(t *testing.T) {
	for command, want := range map[string]string{"/usr/bin/mpitrace": "/etc/", "/usr/local/bin/mpitrace": "/usr/local/etc/"} {
		if got := siteFilePath(command); got != want+confName {
			t.Errorf("that of %s is %s", command, got)
		}
	}
}

func TestTheExampleShowsTheDefaults(t *testing.T) {
	example, err := os.ReadFile("../../packaging/site/" + confName)
	if err != nil {
		t.Fatal(err)
	}
	site := confOf(t, fromSiteFile, regexp.MustCompile(`(?m)^#(\w)`).ReplaceAllString(string(example), "$1"))
	got, err := settleSite(confFile{}, site)
	want, _ := settleSite(confFile{}, confOf(t, fromSiteFile, "spool = /shared/mpitrace\nlibrary-code = /opt/software"))
	if got != want || err != nil || len(site.problems) != 1 { // on-stall
		t.Errorf("got %+v, %v and %v, want %+v", got, err, site.problems, want)
	}
}
