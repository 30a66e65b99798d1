package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// ErrForeign marks what is no trace, or not of the user in whose place it lies.
var ErrForeign = errors.New("foreign")

const anyOwner = -1

// A folder is held open, and reaches what is in it by one name at a time and through no link.
// Whatever is renamed meanwhile, each check is of the very file that is then used.
type folder struct {
	*os.File
	stat unix.Stat_t
}

// inode tells files apart, whatever their names.
type inode struct{ device, number uint64 }

func inodeOf(stat *unix.Stat_t) inode { return inode{stat.Dev, stat.Ino} }

// written is a file's time, unless its owner has set that ahead: the time of doing so can't be forged.
func written(stat *unix.Stat_t) time.Time {
	return earlier(time.Unix(stat.Mtim.Unix()), time.Unix(stat.Ctim.Unix()))
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// openTop opens a folder that the caller named, and so follows links. access is O_RDONLY, or
// O_PATH for a folder that need not be listed.
func openTop(path string, access int) (*folder, error) {
	f, stat, err := openAt(unix.AT_FDCWD, path, path, access|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	return &folder{f, stat}, nil
}

func openAt(dir int, name, path string, flags int) (_ *os.File, stat unix.Stat_t, err error) {
	fd, err := unix.Openat(dir, name, flags|unix.O_CLOEXEC, 0)
	for errors.Is(err, unix.EINTR) {
		fd, err = unix.Openat(dir, name, flags|unix.O_CLOEXEC, 0)
	}
	if err == nil {
		if err = unix.Fstat(fd, &stat); err == nil {
			return os.NewFile(uintptr(fd), path), stat, nil
		}
		_ = unix.Close(fd)
	}
	if flags&unix.O_NOFOLLOW != 0 && (errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ENXIO)) {
		return nil, stat, foreign(path, "a link or a special file")
	}
	return nil, stat, &fs.PathError{Op: "open", Path: path, Err: err}
}

func foreign(path, what string) error { return fmt.Errorf("%s is %w: %s", path, ErrForeign, what) }

func (d *folder) fd() int                 { return int(d.Fd()) }
func (d *folder) path(name string) string { return filepath.Join(d.Name(), name) }
func (d *folder) close()                  { _ = d.Close() }

func (d *folder) lstat(name string) (stat unix.Stat_t, err error) {
	if err := unix.Fstatat(d.fd(), name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return stat, &fs.PathError{Op: "lstat", Path: d.path(name), Err: err}
	}
	return stat, nil
}

func (d *folder) names() ([]string, error) {
	names, err := d.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

func (d *folder) enter(name string, access, owner int) (*folder, error) {
	f, stat, err := openAt(d.fd(), name, d.path(name), access|unix.O_DIRECTORY|unix.O_NOFOLLOW)
	if err != nil {
		return nil, err
	}
	if err := checkOwner(f.Name(), &stat, owner); err != nil {
		_ = f.Close()
		return nil, err
	}
	return &folder{f, stat}, nil
}

// open opens a regular file. O_NONBLOCK keeps a FIFO or a lease from making it wait.
func (d *folder) open(name string, owner int) (*os.File, error) {
	f, stat, err := openAt(d.fd(), name, d.path(name), unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return nil, err
	}
	if err = checkOwner(f.Name(), &stat, owner); err == nil && !isFile(&stat) {
		err = foreign(f.Name(), "not a regular file")
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

func checkOwner(path string, stat *unix.Stat_t, owner int) error {
	if owner != anyOwner && int(stat.Uid) != owner {
		return foreign(path, fmt.Sprintf("it belongs to %s, and its place to %s", UserName(int(stat.Uid)), UserName(owner)))
	}
	return nil
}
