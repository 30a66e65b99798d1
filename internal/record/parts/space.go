package parts

import (
	"errors"
	"fmt"
	"math"
	"os"
	"syscall"
	"unsafe"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const (
	// reservedFiles is how many more files the job must be able to make.
	reservedFiles = 1000
	// Within the reserve, what a diagnosis needs may still take one part in so many of what is free.
	stateShare = 50
)

// Space is what this user may still write in a folder, by the disk and by every quota that the
// kernel tells.
type Space struct{ Bytes, Files int64 }

// SpaceIn returns the space in a folder. What the file system does not tell is taken to be boundless.
func SpaceIn(dir string) Space {
	space := Space{Bytes: math.MaxInt64 / 2, Files: math.MaxInt64 / 2}
	f, err := os.Open(dir)
	if err != nil {
		return space
	}
	defer f.Close()
	// In a folder under a project quota, these are the project's figures.
	var disk unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &disk) == nil {
		if disk.Blocks > 0 {
			space.Bytes = int64(min(disk.Bavail*uint64(disk.Frsize), uint64(space.Bytes)))
		}
		if disk.Files > 0 {
			space.Files = int64(min(disk.Ffree, uint64(space.Files)))
		}
	}
	var folder unix.Stat_t
	if unix.Fstat(int(f.Fd()), &folder) != nil {
		return space
	}
	group := os.Getegid()
	if folder.Mode&unix.S_ISGID != 0 {
		group = int(folder.Gid)
	}
	return space.within(readQuota(f, folder.Dev, userQuota, os.Geteuid())).within(readQuota(f, folder.Dev, groupQuota, group))
}

// Beyond returns the bytes that are free beyond a reserve. They are below zero once the job has
// eaten into it. A reserve of zero keeps nothing free.
func (s Space) Beyond(reserve int64) int64 {
	if reserve > 0 && s.Files < reservedFiles {
		return min(s.Bytes-reserve, -1)
	}
	return s.Bytes - reserve
}

// ForState returns how many bytes may go to what is more than history.
func (s Space) ForState(reserve int64) int64 { return max(s.Beyond(reserve), s.Bytes/stateShare) }

// These are from linux/quota.h.
const (
	userQuota, groupQuota = 0, 1
	getQuota              = 0x800007 << 8
	quotaBlock            = 1024
)

// quota is struct if_dqblk. A limit of zero is none.
type quota struct {
	hardBlocks, softBlocks, bytes uint64
	hardFiles, softFiles, files   uint64
	_                             [3]uint64
}

// within counts soft limits too, since they turn hard after a grace period.
func (s Space) within(q quota) Space {
	left := func(known int64, limit, used uint64) int64 {
		if limit == 0 {
			return known
		}
		return int64(min(uint64(known), limit-min(limit, used)))
	}
	s.Bytes = left(left(s.Bytes, q.hardBlocks*quotaBlock, q.bytes), q.softBlocks*quotaBlock, q.bytes)
	s.Files = left(left(s.Files, q.hardFiles, q.files), q.softFiles, q.files)
	return s
}

// readQuota returns a quota without limits if there is none, or if the kernel won't tell.
func readQuota(dir *os.File, device uint64, kind, id int) (q quota) {
	command := uintptr(getQuota | kind)
	_, _, errno := unix.Syscall6(unix.SYS_QUOTACTL_FD, dir.Fd(), command, uintptr(id), uintptr(unsafe.Pointer(&q)), 0, 0)
	if errno != unix.ENOSYS {
		return q
	}
	// Before Linux 5.14, a file system is named by its device.
	mounts, _ := procfs.GetMounts()
	for _, mount := range mounts {
		source, err := unix.BytePtrFromString(mount.Source)
		if err == nil && mount.MajorMinorVer == fmt.Sprintf("%d:%d", unix.Major(device), unix.Minor(device)) {
			_, _, _ = unix.Syscall6(unix.SYS_QUOTACTL, command, uintptr(unsafe.Pointer(source)), uintptr(id), uintptr(unsafe.Pointer(&q)), 0, 0)
			break
		}
	}
	return q
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }
