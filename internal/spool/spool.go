// Package spool keeps the traces of a site's users in one folder: it gives each job its place,
// walks the jobs, and prunes them. Every user can write there, so nothing in it is trusted but the
// owners and times that the kernel keeps.
//
//	SPOOL/                  root:SUPPORT 3773
//	  UID/                  2750; UID.1 and so on, if another user took the name
//	    NAME.RUN/           2750; one job
//	      job.trace         0600, or 0640 if shared
//	      job.trace.parts/  2700, or 2750 if shared
//	      job.trace.summary 0640
//	      job.trace.output  0600; the kept output of a shared trace
package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"golang.org/x/sys/unix"

	"mpitrace/trace"
	"mpitrace/trace/layout"
)

const (
	traceName = "job.trace"
	// spareNames is how many numbered names a user's folder may have beside the plain one.
	spareNames = 7
)

var (
	userName = regexp.MustCompile(`^(\d+)(\.[\w-]+)?$`)
	jobName  = regexp.MustCompile(`^[\w-]+\.[\w-]+$`)
)

// A Job is the folder of one of this user's jobs.
type Job struct{ folder string }

// Trace is the path of the sealed trace.
func (j Job) Trace() string { return filepath.Join(j.folder, traceName) }

// Parts is the folder that hosts write to.
func (j Job) Parts() string { return j.Trace() + layout.Suffix }

// Claim makes a job's folder and its parts folder, or finds those that another of its ranks has
// made. name is for people, and run tells jobs apart. With share, the spool's group may read the whole trace.
func Claim(spool, name, run string, share bool) (Job, error) {
	spool, err := filepath.Abs(spool)
	if err != nil {
		return Job{}, err
	}
	top, err := checkSpool(spool)
	if err != nil {
		return Job{}, err
	}
	// Without the spool's group, a folder would be open to the user's own, which may be everyone's.
	mode := fs.FileMode(privateFolder)
	if top.Mode&unix.S_ISGID != 0 {
		mode = SharedFolder
	}
	user, err := claimUserFolder(spool, layout.SafeName(run), mode)
	if err != nil {
		return Job{}, err
	}
	job := Job{filepath.Join(user, layout.SafeName(name)+"."+layout.SafeName(run))}
	if err := claimFolder(job.folder, mode); err != nil {
		return Job{}, err
	}
	if !share {
		mode = privateFolder
	}
	if err := claimFolder(job.Parts(), mode); err != nil {
		return Job{}, err
	}
	if !share && IsShared(job.Parts()) {
		return job, os.Chmod(job.Parts(), privateFolder) // another host did not get the owner's word
	}
	return job, nil
}

// Check says why Claim would refuse a spool.
func Check(spool string) error {
	_, err := checkSpool(spool)
	return err
}

// checkSpool refuses a folder in which another user could rename what this one makes.
func checkSpool(spool string) (top unix.Stat_t, err error) {
	switch err := unix.Stat(spool, &top); {
	case err != nil:
		return top, fmt.Errorf("the spool %s: %w", spool, err)
	case !isFolder(&top):
		return top, fmt.Errorf("the spool %s is not a folder", spool)
	case top.Uid != 0 && int(top.Uid) != os.Geteuid():
		return top, fmt.Errorf("the spool %s belongs to %s, and must belong to root or to you", spool, UserName(int(top.Uid)))
	case top.Mode&othersWrite != 0 && top.Mode&unix.S_ISVTX == 0:
		return top, fmt.Errorf("the spool %s lets users replace each other's traces: it needs mode 3773", spool)
	}
	return top, nil
}

// userNames are the names that a user's folder may have, in the order in which ranks try them.
func userNames(uid int) []string {
	names := []string{strconv.Itoa(uid)}
	for n := 1; n <= spareNames; n++ {
		names = append(names, fmt.Sprintf("%d.%d", uid, n))
	}
	return names
}

// claimUserFolder prefers a folder that the user has to a free name. So ranks agree even if
// whoever took a name gives it up between them.
func claimUserFolder(spool, run string, mode fs.FileMode) (string, error) {
	names := append(userNames(os.Geteuid()), strconv.Itoa(os.Geteuid())+"."+run)
	for _, name := range names {
		if path := filepath.Join(spool, name); checkOwn(path) == nil {
			return path, nil
		}
	}
	for _, name := range names {
		path := filepath.Join(spool, name)
		if err := claimFolder(path, mode); !errors.Is(err, errTaken) {
			return path, err
		}
	}
	return "", fmt.Errorf("others have taken every name for your folder in %s, such as %s", spool, names[0])
}

var errTaken = errors.New("not a folder that only you can write to")

func claimFolder(path string, mode fs.FileMode) error {
	if err := Mkdir(path, mode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return checkOwn(path)
}

func checkOwn(path string) error {
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return &fs.PathError{Op: "lstat", Path: path, Err: err}
	}
	if !isFolderOf(&stat, os.Geteuid()) {
		return fmt.Errorf("%s: %w", path, errTaken)
	}
	return nil
}

// JobAt returns the job whose trace has this path, if that is in a spool.
func JobAt(path string) (Job, bool) {
	job := Job{filepath.Dir(path)}
	user := filepath.Dir(job.folder)
	uid, named := uidIn(filepath.Base(user))
	return job, path == job.Trace() && jobName.MatchString(filepath.Base(job.folder)) &&
		named && uid == os.Geteuid() && checkOwn(user) == nil && checkOwn(job.folder) == nil
}

// uidIn reads the name of a user's folder.
func uidIn(name string) (uid int, ok bool) {
	fields := userName.FindStringSubmatch(name)
	if fields == nil {
		return 0, false
	}
	uid, err := strconv.Atoi(fields[1])
	return uid, err == nil
}

// WriteSummaries is WriteSummary of the encoded summaries.
func (j Job) WriteSummaries(all []trace.Summary) error {
	data, err := trace.AppendSummaries([]byte(trace.Preamble), all)
	if err != nil {
		return err
	}
	return j.WriteSummary(data)
}

// WriteSummary replaces the file that the spool's group reads.
func (j Job) WriteSummary(data []byte) error {
	f, err := os.CreateTemp(j.folder, draftPrefix+"*")
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err == nil && IsShared(j.folder) {
		err = f.Chmod(SharedFile)
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), j.Trace()+layout.SummarySuffix)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}
