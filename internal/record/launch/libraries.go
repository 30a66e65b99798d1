package launch

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	preloadName = "libmpitrace-preload.so"
	shimName    = "libmpitrace-shim.so"
	linkPrefix  = "libraries-"
)

// LibraryNames are the files of the two libraries.
var LibraryNames = []string{preloadName, shimName}

// Libraries returns the folder that holds the two libraries for ranks. That is lib/mpitrace of the
// installation. After a plain "go install" there is none, so they are built into the user's cache,
// which is announced on messages.
func Libraries(messages io.Writer) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	installed := filepath.Join(filepath.Dir(self), "..", "lib", "mpitrace")
	if _, err := os.Stat(installed); errors.Is(err, fs.ErrNotExist) {
		built, err := builtLibraries(messages)
		if err != nil {
			return "", fmt.Errorf("%s does not exist, and building its libraries failed: %w", installed, err)
		}
		return built, nil
	}
	return installed, checkLibraries(installed)
}

func checkLibraries(dir string) error {
	for _, name := range LibraryNames {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// preloadPath returns a path to the preloaded library that LD_PRELOAD can hold. The loader splits
// that variable at spaces and colons, so a folder with one is reached through a link. The link goes
// where other hosts are likely to see it and other users can't replace it.
func preloadPath(libraries, partsDir string) (string, error) {
	fits := func(path string) bool { return !strings.ContainsAny(path, " :$") }
	if fits(libraries) {
		return filepath.Join(libraries, preloadName), nil
	}
	name := fmt.Sprintf("%s%.8x", linkPrefix, sha256.Sum256([]byte(libraries)))
	cache, _ := cacheDir()
	for _, dir := range []string{cache, partsDir} {
		if !fits(dir) || os.MkdirAll(dir, 0o700) != nil {
			continue
		}
		link := filepath.Join(dir, name)
		_ = os.Symlink(libraries, link) // an earlier run or another rank may have made it
		if target, _ := os.Readlink(link); target == libraries {
			return filepath.Join(link, preloadName), nil
		}
	}
	return "", fmt.Errorf("LD_PRELOAD can't name %q, and there is no place for a link to it: set XDG_CACHE_HOME to a folder without spaces or colons", libraries)
}

func cacheDir() (string, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "mpitrace"), nil
}
