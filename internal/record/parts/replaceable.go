package parts

import (
	"crypto/rand"
	"io"
	"math"
	"os"

	"mpitrace/trace/layout"
)

// replaceable is a file that readers always find whole. It holds a spare file of room, into which
// it writes when the disk is full; the version that this replaces frees room for the next spare.
type replaceable struct {
	folder   *folder
	name     string
	durable  bool
	minSpare int64
	size     int64
	spare    int64 // bytes held
	// lean says that the job needs the room, so the spare is to be hardly larger than the file.
	lean bool
	// limit bounds the file and its spare together. They may always keep what they have.
	limit int64
}

const unlimited = math.MaxInt64

func (r *replaceable) spareName() string { return layout.SparePrefix + r.name }

func (r *replaceable) replace(data []byte) error {
	size := int64(len(data))
	err := error(errReserved)
	if size <= r.limit-r.size-r.spare {
		err = r.replaceThrough("new-"+r.name, data)
	}
	// A file takes whole blocks, and within the limit may take more.
	if isFull(err) && r.spare > 0 && size <= max(wholeBlocks(r.spare), r.limit-r.size) {
		r.spare = 0
		err = r.replaceThrough(r.spareName(), data)
	}
	if err == nil {
		r.size = size
	}
	r.holdBack()
	return err
}

func wholeBlocks(size int64) int64 {
	const block = 4096
	return (size + block - 1) / block * block
}

// replaceThrough writes over a file, in the blocks that it has, and moves it into place.
func (r *replaceable) replaceThrough(name string, data []byte) error {
	f, err := r.folder.create(name, 0)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil && name == r.spareName() {
		err = f.Truncate(int64(len(data)))
	}
	// Closing sends the data to an NFS server. A snapshot is also to survive a crash of the host,
	// where a pulse is not worth the wait.
	if r.durable && r.name == layout.StateFile {
		err = finish(f, err)
	} else if closeErr := f.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = r.folder.rename(name, r.name)
	}
	if err != nil {
		r.folder.remove(name)
	}
	return err
}

// holdBack brings the spare, as far as the disk allows, to above the size of the file.
func (r *replaceable) holdBack() {
	enough, wanted := max(r.minSpare, 2*r.size), max(r.minSpare, 3*r.size)
	if r.lean {
		enough, wanted = r.size, wholeBlocks(r.size+r.size/2)
	}
	wanted = min(wanted, max(r.limit-r.size, r.size))
	if !r.durable || r.spare >= enough && r.spare <= wanted {
		return
	}
	f, err := r.folder.create(r.spareName(), os.O_APPEND)
	if err != nil {
		return
	}
	if r.spare > wanted && f.Truncate(wanted) == nil {
		r.spare = wanted
	}
	// Random bytes take room on a file system that compresses, too.
	written, _ := io.CopyN(f, rand.Reader, wanted-r.spare)
	r.spare += written
	_ = f.Close()
}

func (r *replaceable) release() {
	if r.durable {
		r.folder.remove(r.spareName())
	}
	r.spare = 0
}
