package launch

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"

	"mpitrace/shim"
)

// builtLibraries returns the folder of the user's cache that holds the libraries for this version
// of the embedded source, and builds them if it must.
func builtLibraries(messages io.Writer) (string, error) {
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	digest, err := sourceDigest()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, runtime.GOARCH+"-"+digest)
	if checkLibraries(dir) == nil {
		return dir, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock, err := os.Create(filepath.Join(dir, "lock"))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	// Under "mpitrace exec" every rank comes here at once. Without locks they only repeat the work.
	_ = unix.Flock(int(lock.Fd()), unix.LOCK_EX)
	if checkLibraries(dir) == nil {
		return dir, nil
	}
	say(messages, "building the libraries for ranks into %s, this once", dir)
	return dir, buildLibraries(dir)
}

func sourceDigest() (string, error) {
	hash := sha256.New()
	err := fs.WalkDir(shim.Source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := shim.Source.ReadFile(name)
		fmt.Fprintf(hash, "%s %d\n%s", name, len(text), text)
		return err
	})
	return fmt.Sprintf("%.8x", hash.Sum(nil)), err
}

// buildLibraries runs the recipe that the Makefile runs. Each library appears in dir only when it is whole.
func buildLibraries(dir string) error {
	module, err := os.MkdirTemp(dir, "source")
	if err != nil {
		return err
	}
	defer os.RemoveAll(module)
	if err := os.CopyFS(filepath.Join(module, "shim"), shim.Source); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(module, "go.mod"), []byte("module mpitrace\n\ngo 1.26.0\n"), 0o600); err != nil {
		return err
	}
	for _, name := range LibraryNames {
		build := exec.Command("sh", "shim/build.sh", name)
		build.Dir = module
		build.Env = append(build.Environ(), "GO=go", "CFLAGS=", "LDFLAGS=", "GOFLAGS=", "GOWORK=off")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("%s needs Go and a C compiler: %w %s", name, err, output)
		}
		if err := os.Rename(filepath.Join(module, name), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}
