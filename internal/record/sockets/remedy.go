package sockets

import (
	"os"
	"path/filepath"
	"syscall"

	"mpitrace/internal/present/words"
)

const (
	helperFolder = "/usr/local/bin"
	setcap       = "setcap cap_bpf,cap_perfmon=ep "
)

// remedy tells an administrator how to give one of the helpers its capabilities. Whoever can change
// the file before that would have them for a program of their own, so it must be root's alone.
func remedy(helpers []string) string {
	for _, helper := range helpers {
		if path, safe := rootsAlone(helper); safe {
			return "as root: " + setcap + words.Shell(path)
		}
	}
	folder, safe := rootsAlone(helperFolder)
	if !safe {
		return "have root install its own " + helperName + " in a folder on the PATH that only root can change, as docs/privileges.md says"
	}
	target := words.Shell(filepath.Join(folder, helperName))
	return "as root, from a build that root trusts: install -o root -g root -m 755 " + helperName + " " + target + " && " + setcap + target
}

// rootsAlone resolves a path, and reports whether only root can change the file or a folder above it.
func rootsAlone(path string) (resolved string, safe bool) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", false
	}
	for at := resolved; ; at = filepath.Dir(at) {
		info, err := os.Stat(at)
		if err != nil || info.Sys().(*syscall.Stat_t).Uid != 0 {
			return "", false
		}
		// In a sticky folder, others can't replace what is root's.
		if info.Mode()&0o022 != 0 && (at == resolved || info.Mode()&os.ModeSticky == 0) {
			return "", false
		}
		if at == filepath.Dir(at) {
			return resolved, true
		}
	}
}
