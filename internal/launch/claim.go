package launch

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"mpitrace/internal/parts"
	"mpitrace/trace"
)

// A claim is the sole right to a trace's name, and to that of its parts folder.
type claim struct {
	output string
	lock   *os.File
	locked bool // the file system has locks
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
	_ = os.Remove(c.lock.Name())
	_ = c.lock.Close()
}

func (c *claim) folder() string { return c.output + parts.Suffix }

// linksTo reports whether the parts folder is a link to dir.
func (c *claim) linksTo(dir string) bool {
	target, err := os.Readlink(c.folder())
	return err == nil && target == dir
}

// claimNumbered claims the first of run.1.trace, run.2.trace and so on that is unused.
func claimNumbered(output string) (*claim, error) {
	extension := filepath.Ext(output)
	for n := 1; ; n++ {
		name := strings.TrimSuffix(output, extension) + "." + strconv.Itoa(n) + extension
		used := func() bool { return exists(name) || exists(name+parts.Suffix) }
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
	if exists(c.folder()) && !c.linksTo(keep) {
		// A job runs on if its mpitrace is killed, and then holds no lock.
		beats, _ := parts.Pulses(c.folder())
		if !c.locked || slices.ContainsFunc(beats, parts.Beat.Running) {
			return errInUse
		}
		suffixes = append(suffixes, parts.Suffix)
	}
	if exists(c.output) {
		suffixes = append(suffixes, "")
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
		if err := os.Rename(output+suffix, aside.output+suffix); err != nil {
			return err
		}
	}
	say(messages, "the earlier %s is now %s", display(output+suffixes[0]), display(aside.output+suffixes[0]))
	return nil
}

// isTrace is false for a file that the job itself may need, such as its program or its input.
func isTrace(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start := make([]byte, len(trace.Preamble)-2) // of any version
	n, _ := io.ReadFull(f, start)
	return filepath.Ext(path) == ".trace" || strings.HasPrefix(trace.Preamble, string(start[:n]))
}

// occupy makes the parts folder, which is also what keeps recordings apart where there are no locks.
func (c *claim) occupy(elsewhere string) (err error) {
	switch {
	case elsewhere == "":
		err = os.Mkdir(c.folder(), 0o700)
	case !c.linksTo(elsewhere):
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
