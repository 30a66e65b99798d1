package symbolize

import (
	"bytes"
	"encoding/hex"
	"hash/crc32"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// debugRoot is where distributions install separate debug files.
var debugRoot = "/usr/lib/debug"

func (o *object) buildID() []byte {
	const noteHeader = 16
	if note := o.section(".note.gnu.build-id"); len(note) > noteHeader {
		return note[noteHeader:]
	}
	return nil
}

func pathOfBuild(id []byte) string {
	return filepath.Join(debugRoot, ".build-id", hex.EncodeToString(id[:1]), hex.EncodeToString(id[1:])+".debug")
}

// folder is where the file really lies. Names in it are relative to that.
func (o *object) folder() string {
	return filepath.Dir(o.realPath)
}

// debugFile finds the separate debug file of this very build, or returns nil.
func (o *object) debugFile() *object {
	var paths []string
	id, link := o.buildID(), o.section(".gnu_debuglink")
	if id != nil {
		paths = append(paths, pathOfBuild(id))
	}
	if len(link) > crc32.Size {
		dir, name := o.folder(), unix.ByteSliceToString(link)
		paths = append(paths, filepath.Join(dir, name), filepath.Join(dir, ".debug", name), filepath.Join(debugRoot, dir, name))
	}
	return firstObject(paths, func(file *object) bool {
		if !file.hasDWARF() && file.Section(".symtab") == nil || bytes.Equal(link, file.section(".gnu_debuglink")) && link != nil {
			return false // stripped, or the module itself
		}
		if id != nil {
			return bytes.Equal(id, file.buildID())
		}
		return crc32.ChecksumIEEE(file.image) == o.ByteOrder.Uint32(link[len(link)-crc32.Size:])
	})
}

// sharedFile finds the file into which dwz has moved what the debug files of a package have in
// common, or returns nil.
func (o *object) sharedFile() *object {
	name, id, _ := bytes.Cut(o.section(".gnu_debugaltlink"), []byte{0})
	if len(id) == 0 {
		return nil
	}
	path := string(name)
	if !filepath.IsAbs(path) {
		path = filepath.Join(o.folder(), path)
	}
	return firstObject([]string{path, pathOfBuild(id)}, func(file *object) bool { return bytes.Equal(id, file.buildID()) })
}

func firstObject(paths []string, fits func(*object) bool) *object {
	for _, path := range paths {
		if file, err := openObject(path); err == nil {
			if fits(file) {
				return file
			}
			file.close()
		}
	}
	return nil
}
