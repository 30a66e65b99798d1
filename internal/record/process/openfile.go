package process

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

type fileID struct{ device, inode uint64 }

// openFile is a regular file that a process has open.
type openFile struct {
	link                      string // in /proc
	standard                  bool   // it is the process's stdout or stderr
	readable, writable        bool
	appends                   bool
	size, allocated, position int64
	modified                  unix.StatxTimestamp
}

func (d procDir) openFiles() map[fileID]openFile {
	files := map[fileID]openFile{}
	for _, fd := range d.numbered("fd") {
		if id, file, regular := d.openFile(fd); regular {
			other := files[id]
			file.standard, file.writable = file.standard || other.standard, file.writable || other.writable
			files[id] = file
		}
	}
	return files
}

func (d procDir) openFile(fd int) (id fileID, file openFile, regular bool) {
	link := d.path("fd/" + strconv.Itoa(fd))
	// A plain stat would have NFS write out the file's cached data first.
	var s unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, link, unix.AT_STATX_DONT_SYNC, unix.STATX_BASIC_STATS, &s)
	if err != nil || s.Mode&unix.S_IFMT != unix.S_IFREG {
		return id, file, false
	}
	if target, _ := os.Readlink(link); !holdsData(target) {
		return id, file, false
	}
	flags, position := d.descriptor(fd)
	return fileID{unix.Mkdev(s.Dev_major, s.Dev_minor), s.Ino}, openFile{
		link: link, standard: fd == unix.Stdout || fd == unix.Stderr, appends: flags&unix.O_APPEND != 0,
		readable: flags&unix.O_ACCMODE != unix.O_WRONLY, writable: flags&unix.O_ACCMODE != unix.O_RDONLY,
		size: int64(s.Size), allocated: int64(s.Blocks) * 512, position: position, modified: s.Mtime,
	}, true
}

// holdsData tells files from devices, events and the kernel's own, some of which pass for regular files.
func holdsData(path string) bool {
	under := func(prefix string) bool { return strings.HasPrefix(path, prefix) }
	return under("/dev/shm/") || under("/") && !slices.ContainsFunc([]string{"/dev/", "/proc/", "/sys/", "/memfd:"}, under)
}

func (d procDir) descriptor(fd int) (flags, position int64) {
	info, _ := d.read("fdinfo/" + strconv.Itoa(fd))
	flags, _ = strconv.ParseInt(valueOf(info, "flags"), 8, 64) // it may have been closed meanwhile
	return flags, number(valueOf(info, "pos"))
}

// leastDataBlock is a size of write that no stream's usual buffer has.
const leastDataBlock = 256 << 10

var (
	logName = regexp.MustCompile(`(?i)(^|[^a-z])(log|logs|logfile|stdout|stderr|err)([^a-z]|$)`)
	word    = regexp.MustCompile(`(^|[^\pL\pN+/])\pL{3,24}($|[^\pL\pN+/])`)
)

// isLog tells a log from data by the file's last bytes, which are not kept. A log is lines of text.
// So is a table of numbers, which is data unless it is written the way logs are. block is the mean
// size of the process's writes.
func (f openFile) isLog(block int64) bool {
	path, _ := os.Readlink(f.link)
	usedAsLog := f.standard || logName.MatchString(filepath.Base(path))
	tail, err := f.tail()
	if err != nil || len(tail) == 0 {
		return usedAsLog || f.appends
	}
	if bytes.ContainsFunc(tail, func(r rune) bool { return r < '\a' || r > '\r' && r < ' ' && r != '\x1b' }) {
		return false
	}
	lines := bytes.FieldsFunc(tail, func(r rune) bool { return r == '\n' || r == '\r' })
	if usedAsLog || len(lines) < 2 || block >= leastDataBlock {
		return usedAsLog
	}
	withWords := 0
	for _, line := range lines {
		if word.Match(line) {
			withWords++
		}
	}
	return 2*withWords >= len(lines) || f.appends && block < leastBlock
}

func (f openFile) tail() ([]byte, error) {
	file, err := os.OpenFile(f.link, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	tail := make([]byte, min(f.size, 4096))
	n, _ := file.ReadAt(tail, f.size-int64(len(tail))) // it may have been cut meanwhile
	return tail[:n], nil
}
