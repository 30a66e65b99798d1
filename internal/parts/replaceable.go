package parts

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// replaceable is a file that readers always find whole. It holds a spare file of room, into which
// it writes when the disk is full; the version that this replaces frees room for the next spare.
type replaceable struct {
	dir, name string
	durable   bool
	minSpare  int
	spare     int // bytes held
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

func (r *replaceable) sparePath() string { return filepath.Join(r.dir, sparePrefix+r.name) }

func (r *replaceable) replace(data []byte) error {
	err := r.replaceThrough(filepath.Join(r.dir, "new-"+r.name), data)
	if isFull(err) && r.spare > 0 {
		r.spare = 0
		err = r.replaceThrough(r.sparePath(), data)
	}
	r.holdBack(len(data))
	return err
}

// replaceThrough writes over a file, in the blocks that it has, and moves it into place.
func (r *replaceable) replaceThrough(path string, data []byte) error {
	f, err := create(path, 0)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil && path == r.sparePath() {
		err = f.Truncate(int64(len(data)))
	}
	// Closing sends the data to an NFS server. A snapshot is also to survive a crash of the host,
	// where a pulse is not worth the wait.
	if r.durable && r.name == stateFile {
		err = finish(f, err)
	} else if closeErr := f.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = os.Rename(path, filepath.Join(r.dir, r.name))
	}
	if err != nil {
		_ = os.Remove(path)
	}
	return err
}

// holdBack grows the spare, as far as the disk allows, to well above the size of the file.
func (r *replaceable) holdBack(size int) {
	if !r.durable || r.spare >= max(r.minSpare, 2*size) {
		return
	}
	f, err := create(r.sparePath(), os.O_APPEND)
	if err != nil {
		return
	}
	// Random bytes take room on a file system that compresses, too.
	written, _ := io.CopyN(f, rand.Reader, int64(max(r.minSpare, 3*size)-r.spare))
	r.spare += int(written)
	_ = f.Close()
}

func (r *replaceable) release() {
	if r.durable {
		_ = os.Remove(r.sparePath())
	}
	r.spare = 0
}
