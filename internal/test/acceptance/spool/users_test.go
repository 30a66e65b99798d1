// Package spool tries the spool's guards as several users, who have ids but no accounts.
package spool

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"mpitrace/internal/record/parts"
	"mpitrace/internal/spool"
	"mpitrace/internal/test/mpitest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

type user int

// Alice and Bob have a group in common, as users often do, and only Staff is in the spool's.
const (
	alice user = 61001
	bob   user = 61002
	staff user = 61003

	usersGroup   = 61100
	supportGroup = 61200

	secret = "the password is hunter2"
)

func (u user) String() string { return strconv.Itoa(int(u)) }

// as runs a command as a user, under the tightest umask.
func (u user) as(t *testing.T, cmd mpitest.Cmd) mpitest.Cmd {
	groups := "--clear-groups"
	if u == staff {
		groups = fmt.Sprint("--groups=", supportGroup)
	}
	return cmd.With("HOME="+mpitest.Dir(t), "XDG_CONFIG_HOME=", "LC_ALL=C").
		Under("setpriv", "--reuid="+u.String(), fmt.Sprint("--regid=", usersGroup), groups, "sh", "-c", `umask 077; exec "$@"`, "sh")
}

func (u user) sh(t *testing.T, dir, script string, args ...string) *mpitest.Result {
	t.Helper()
	return u.as(t, mpitest.Command("sh", "-ec", script, "sh").Arg(args...)).In(dir).Run(t)
}

// site is a spool, and a copy of this program that any user can run.
type site struct{ spool, actor string }

func newSite(t *testing.T) site {
	mpitest.NeedRoot(t)
	t.Parallel()
	dir := mpitest.Dir(t)
	s := site{filepath.Join(dir, "the spool"), filepath.Join(dir, "actor")}
	self, err := os.Executable()
	mpitest.Must(t, err)
	mpitest.Command("sh", "-ec", `chmod 755 .; install -m 755 "$0" actor; install -d -m 3773 -g "$2" "$1"`, self, s.spool, fmt.Sprint(supportGroup)).In(dir).OK(t)
	return s
}

func (s site) act(t *testing.T, u user, args ...string) *mpitest.Result {
	t.Helper()
	return u.as(t, mpitest.Command(s.actor, "act", s.spool).Arg(args...)).Run(t)
}

// record makes a job whose traits may be "shared", "unsealed" and "large", and returns its trace's path.
func (s site) record(t *testing.T, u user, name string, traits ...string) string {
	t.Helper()
	return s.act(t, u, append([]string{"record", name}, traits...)...).WantStatus(t, 0).Stdout
}

func (s site) wantWalk(t *testing.T, u user, want ...string) {
	t.Helper()
	got := strings.Split(strings.TrimSpace(s.act(t, u, "walk").WantStatus(t, 0).Stdout), "\n")
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("user %v walked\n%s\nwant\n%s", u, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestMain(m *testing.M) {
	if len(os.Args) < 4 || os.Args[1] != "act" {
		os.Exit(m.Run())
	}
	switch dir := os.Args[2]; os.Args[3] {
	case "record":
		recordAsUser(dir, os.Args[4], os.Args[5:])
	case "walk":
		walkAsUser(dir)
	case "output":
		t, err := trace.Open(os.Args[4])
		check(err)
		fmt.Print(t.Run.OutputOf("j"))
	}
}

// actor stands for the test in a process that acts as a user.
type actor struct{ testing.TB }

func (actor) Helper()                           {}
func (actor) Fatal(args ...any)                 { log.Fatal(args...) }
func (actor) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func recordAsUser(dir, name string, traits []string) {
	place, err := spool.Claim(dir, name, "1", slices.Contains(traits, "shared"))
	check(err)
	job := tracetest.New(2).OnHosts(2).Finalize()
	job.Run = &trace.Run{Start: time.Now().UnixNano(), Outputs: []trace.Output{{Job: "j", Text: trace.Private(secret)}}}
	job.WriteParts(actor{}, place.Parts())
	check(place.WriteSummary([]byte(trace.Preamble)))
	if !slices.Contains(traits, "unsealed") {
		_, err = parts.Seal(place.Trace(), place.Parts())
		check(errors.Join(err, parts.Remove(place.Parts())))
	}
	if slices.Contains(traits, "large") {
		noise := make([]byte, 1<<20)
		_, _ = rand.Read(noise)
		check(os.WriteFile(filepath.Join(filepath.Dir(place.Trace()), "job.1.trace"), noise, 0o600))
	}
	fmt.Print(place.Trace())
}

// walkAsUser prints the owner and folder of each entry, and how much of it can be read.
func walkAsUser(dir string) {
	for e := range spool.Walk(dir) {
		line := fmt.Sprint(e.Owner, " ", strings.TrimPrefix(e.Path, dir+"/"))
		switch {
		case errors.Is(e.Err, spool.ErrForeign):
			line = strings.TrimPrefix(e.Path, dir+"/") + " foreign"
		case errors.Is(e.Err, fs.ErrPermission):
			line = "closed"
		}
		if summary, err := e.OpenSummary(); err == nil {
			line += " summary"
			check(summary.Close())
		}
		if t, err := e.OpenTrace(false); err == nil {
			if len(t.Jobs) == 1 && len(t.Warnings) == 0 && t.Run != nil && t.Run.Outputs == nil {
				line += " trace"
			} else {
				line += fmt.Sprint(" unexpected ", t.Warnings, t.Run)
			}
			check(t.Close())
		}
		fmt.Println(line)
	}
}

func ownerOf(t *testing.T, path string) user {
	t.Helper()
	var stat syscall.Stat_t
	mpitest.Must(t, syscall.Lstat(path, &stat))
	return user(stat.Uid)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
