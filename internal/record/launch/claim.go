package launch

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"mpitrace/internal/record/parts"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

// A claim is the sole right to a trace's name, and to that of its parts folder.
type claim struct {
	output string
	lock   *os.File
	locked bool // the file system has locks

	// renamedFrom is the name that was claimed, if the job has taken it since.
	renamedFrom string
	folderWatch folderWatch
}

// takenError says why a name can't be had, though another may.
type takenError string

func (e takenError) Error() string { return string(e) }

const errInUse = takenError("is in use by another recording")

// claimOutput makes a name free for a new recording, whose parts folder it creates, or links to if
// that is elsewhere. An earlier trace is moved aside. Where that would disturb someone, the claim is
// on another name.
func claimOutput(output, elsewhere string, messages io.Writer) (*claim, error) {
	if info, err := os.Stat(output); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is a folder, pipe or device", output)
	}
	if err := os.MkdirAll(filepath.Dir(output), 0o777); err != nil {
		return nil, err
	}
	c, err := lockName(output)
	if err == nil {
		if err = c.vacate(elsewhere, messages); err == nil {
			err = c.occupy(elsewhere)
		}
		if err != nil {
			c.release()
		}
	}
	taken, isTaken := errors.AsType[takenError](err)
	if !isTaken {
		return c, err
	}
	if c, err = claimNumbered(output); err != nil {
		return nil, err
	}
	if err := c.occupy(elsewhere); err != nil {
		c.release()
		return nil, err
	}
	say(messages, "%s %s, so this trace goes to %s", display(output), taken, display(c.output))
	return c, nil
}

// lockName locks a hidden file beside the trace. Its kind of lock holds across the hosts of NFS,
// Lustre and GPFS, and ends with this process however that ends.
func lockName(output string) (*claim, error) {
	path := filepath.Join(filepath.Dir(output), "."+filepath.Base(output)+".lock")
	lock, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		if exists(path) {
			return nil, errInUse // by another user
		}
		return nil, fmt.Errorf("cannot write to %s: %w", filepath.Dir(output), errors.Unwrap(err))
	}
	err = unix.FcntlFlock(lock.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	held, _ := lock.Stat()
	named, _ := os.Stat(path) // another file, if the last holder has just removed it
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) || !os.SameFile(held, named) {
		_ = lock.Close()
		return nil, errInUse
	}
	return &claim{output: output, lock: lock, locked: err == nil}, nil
}

func (c *claim) release() {
	// A lock is empty, so a file with content is the user's own.
	if info, err := c.lock.Stat(); err == nil && info.Size() == 0 {
		if path, found := whereIs(c.lock); found {
			_ = os.Remove(path)
		}
	}
	_ = c.lock.Close()
}

func (c *claim) folder() string { return cmp.Or(c.renamedFrom, c.output) + layout.Suffix }

// leadsTo reports whether the parts folder is dir, as in a spool, or a link to it.
func (c *claim) leadsTo(dir string) bool { return dir == c.folder() || c.linksTo(dir) }

// linksTo reports whether the parts folder is a link to dir.
func (c *claim) linksTo(dir string) bool {
	target, err := os.Readlink(c.folder())
	return err == nil && target == dir
}

// claimNumbered claims the first of run.1.trace, run.2.trace and so on that is unused.
func claimNumbered(output string) (*claim, error) {
	for n := 1; ; n++ {
		name := parts.Numbered(output, filepath.Ext(output), n)
		used := func() bool { return exists(name) || exists(name+layout.Suffix) || exists(name+layout.SummarySuffix) }
		if used() {
			continue
		}
		c, err := lockName(name)
		switch {
		case errors.Is(err, errInUse):
		case err == nil && used():
			c.release()
		default:
			return c, err
		}
	}
}

// vacate moves an earlier trace and its parts aside, unless the parts are those at keep.
func (c *claim) vacate(keep string, messages io.Writer) error {
	var suffixes []string
	if exists(c.folder()) && !c.leadsTo(keep) {
		if !isOurParts(c.folder()) {
			return takenError("would need the name of " + filepath.Base(c.folder()) + ", which is no part of a trace")
		}
		// A job runs on if its mpitrace is killed, and then holds no lock.
		heartbeats, _ := trace.Pulses(c.folder())
		if !c.locked || slices.ContainsFunc(heartbeats, trace.Heartbeat.Running) {
			return errInUse
		}
		suffixes = append(suffixes, layout.Suffix)
	}
	if exists(c.output) {
		suffixes = append(suffixes, "")
	}
	for _, suffix := range []string{layout.SummarySuffix, layout.OutputSuffix} {
		if isTrace(c.output + suffix) {
			suffixes = append(suffixes, suffix)
		}
	}
	return moveAside(c.output, suffixes, messages)
}

// moveAside gives the files named by a trace's name and each suffix a numbered name.
func moveAside(output string, suffixes []string, messages io.Writer) error {
	if len(suffixes) == 0 {
		return nil
	}
	for _, suffix := range suffixes {
		if info, err := os.Lstat(output + suffix); err == nil && int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
			return takenError("belongs to another user")
		}
	}
	if slices.Contains(suffixes, "") && !isTrace(output) {
		return takenError("is not a trace")
	}
	aside, err := claimNumbered(output)
	if err != nil {
		return err
	}
	defer aside.release()
	for _, suffix := range suffixes {
		if err := parts.Move(output+suffix, aside.output+suffix); err != nil {
			return err
		}
	}
	say(messages, "the earlier %s is now %s", display(output+suffixes[0]), display(aside.output+suffixes[0]))
	return nil
}

// isTrace is false for whatever a user may have put there, such as an empty file or a link.
func isTrace(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && layout.IsTraceFile(path)
}

func isOurParts(path string) bool {
	if target, err := os.Readlink(path); err == nil {
		return partsNamed.MatchString(target)
	}
	return layout.IsPartsFolder(path)
}

// place moves a draft to a trace's name, or if something has that name, to the next that is free.
// It returns the name.
func place(draft, output string, why takenError, messages io.Writer) (string, error) {
	name, err := output, parts.Move(draft, output)
	for errors.Is(err, fs.ErrExist) {
		var free *claim
		if free, err = claimNumbered(output); err == nil {
			name, err = free.output, parts.Move(draft, free.output)
			free.release()
		}
	}
	if err == nil && name != output {
		say(messages, "%s %s, so this trace goes to %s", display(output), why, display(name))
	}
	return name, err
}

// occupy makes the parts folder, which is also what keeps recordings apart where there are no locks.
func (c *claim) occupy(elsewhere string) (err error) {
	if elsewhere != "" {
		_ = os.MkdirAll(elsewhere, 0o700) // other hosts may be able to, where this one can't
	}
	switch {
	case elsewhere == "":
		err = os.Mkdir(c.folder(), 0o700)
	case !c.leadsTo(elsewhere):
		err = os.Symlink(elsewhere, c.folder())
	}
	if errors.Is(err, fs.ErrExist) {
		return errInUse
	}
	return err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
