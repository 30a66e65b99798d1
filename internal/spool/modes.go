package spool

import (
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// The modes of what the spool's group may read.
const (
	SharedFolder = 0o750
	SharedFile   = 0o640
)

const (
	privateFolder = 0o700
	othersWrite   = 0o022
	draftPrefix   = ".mpitrace-"
)

var umask sync.Mutex

// Mkdir makes a folder of exactly this mode, whatever the umask. A chmod afterwards would not do:
// from a user who is not in the folder's group, it clears the bit that hands the group down.
func Mkdir(path string, mode fs.FileMode) error {
	umask.Lock()
	defer umask.Unlock()
	defer unix.Umask(unix.Umask(0o777 &^ SharedFolder))
	return os.Mkdir(path, mode)
}

// IsShared reports whether a folder hands down its group, and lets that group read it.
func IsShared(dir string) bool {
	const shared = unix.S_ISGID | unix.S_IRGRP | unix.S_IXGRP
	var stat unix.Stat_t
	return unix.Lstat(dir, &stat) == nil && isFolder(&stat) && stat.Mode&shared == shared
}

func isFolder(stat *unix.Stat_t) bool { return stat.Mode&unix.S_IFMT == unix.S_IFDIR }
func isFile(stat *unix.Stat_t) bool   { return stat.Mode&unix.S_IFMT == unix.S_IFREG }

// isFolderOf holds of a folder that nobody but its owner can have filled, or moved to where it is.
func isFolderOf(stat *unix.Stat_t, uid int) bool {
	return isFolder(stat) && int(stat.Uid) == uid && stat.Mode&othersWrite == 0
}

// isCommon holds of a spool that a site's users share.
func isCommon(stat *unix.Stat_t) bool {
	return stat.Mode&unix.S_ISVTX != 0 && stat.Mode&unix.S_ISGID != 0
}

var userNamesByID sync.Map

// UserName returns a user's login name, or the number if that is unknown here.
func UserName(uid int) string {
	if name, known := userNamesByID.Load(uid); known {
		return name.(string)
	}
	name := strconv.Itoa(uid)
	if u, err := user.LookupId(name); err == nil {
		name = u.Username
	}
	userNamesByID.Store(uid, name)
	return name
}
