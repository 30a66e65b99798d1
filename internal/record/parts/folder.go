package parts

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"mpitrace/internal/spool"
)

// folder is that of one part. It is held open, so that the last writes of a job that has ended
// follow it if a script moves it, and make nothing where it was.
type folder struct {
	path string

	lock   sync.Mutex
	root   *os.Root // nil until the folder is made
	shared bool     // set before root
}

// open makes the folder and the parts folder if need be, but none above them: those are the job's.
func (f *folder) open() (*os.Root, error) {
	f.lock.Lock()
	defer f.lock.Unlock()
	if f.root != nil {
		return f.root, nil
	}
	err := f.make()
	if err == nil {
		f.root, err = os.OpenRoot(f.path)
	}
	return f.root, err
}

func (f *folder) make() error {
	if err := makeFolder(filepath.Dir(f.path)); err != nil {
		return err
	}
	if f.shared = isShared(f.path); f.shared {
		_ = spool.Mkdir(f.path, spool.SharedFolder) // makeFolder reports what fails
	}
	return makeFolder(f.path)
}

func makeFolder(path string) error {
	if err := os.Mkdir(path, folderMode); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (f *folder) create(name string, flags int) (*os.File, error) {
	root, err := f.open()
	if err != nil {
		return nil, err
	}
	file, err := root.OpenFile(name, flags|os.O_WRONLY|os.O_CREATE, fileMode)
	if err == nil && f.shared {
		_ = file.Chmod(spool.SharedFile) // or it stays private
	}
	return file, err
}

func (f *folder) held() *os.Root {
	f.lock.Lock()
	defer f.lock.Unlock()
	return f.root
}

func (f *folder) rename(from, to string) error { return f.held().Rename(from, to) }

func (f *folder) remove(name string) {
	if root := f.held(); root != nil {
		_ = root.Remove(name)
	}
}

// lacks reports whether a file that was written has since been deleted.
func (f *folder) lacks(name string) bool {
	_, err := f.held().Lstat(name)
	return isGone(err)
}

// displaced reports whether the folder has been moved or deleted.
func (f *folder) displaced() bool {
	root := f.held()
	if root == nil {
		return false
	}
	named, err := os.Stat(f.path)
	if err != nil {
		return isGone(err)
	}
	held, _ := root.Stat(".")
	return !os.SameFile(held, named)
}

func (f *folder) close() {
	f.lock.Lock()
	defer f.lock.Unlock()
	if f.root != nil {
		_ = f.root.Close()
		f.root = nil
	}
}

// isGone also knows how NFS tells of a file that another host has deleted.
func isGone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESTALE) }
