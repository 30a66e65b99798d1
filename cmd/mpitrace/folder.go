package main

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"mpitrace/internal/record/parts"
)

// manifestName is the file in which a folder has the hash of each entry that an export put there.
// Extended attributes won't do, as many network file systems lack them.
const manifestName = ".mpitrace-export"

var errNotOurs = errors.New("it is not known to be an unchanged export")

// checkOutputFolder is checkOutput for a format that writes a folder.
func checkOutputFolder(path string, inputs ...string) error {
	if path == "-" {
		return usagef("this format is a folder of files, which can't go to stdout")
	}
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return fmt.Errorf("cannot write the folder %s: a file has that name", path)
	}
	return checkPlace(filepath.Clean(path), inputs)
}

// writeFolder has fill write into a draft, and only then moves what it wrote to the folder at path.
// There it replaces nothing but what an earlier export left unchanged.
func writeFolder(path string, fill func(draft string) error) error {
	path = filepath.Clean(path)
	near := filepath.Dir(path)
	if _, err := os.Stat(path); err == nil {
		near = path // which may be on another file system than its parent
	}
	return withDraft(near, path, fill, func(draft string, hashes map[string]string) error { return install(draft, path, hashes) })
}

// writeFolderUnderFreeName is for a name that the user did not choose, like writeUnderFreeName.
func writeFolderUnderFreeName(stem, suffix string, fill func(draft string) error) (name string, err error) {
	name = stem + suffix
	err = withDraft(".", name, fill, func(draft string, hashes map[string]string) error {
		for n := 1; ; n++ {
			if !exists(name) || len(readManifest(name)) > 0 {
				if err := install(draft, name, hashes); !errors.Is(err, errNotOurs) {
					return err
				}
			}
			name = parts.Numbered(stem+suffix, suffix, n)
		}
	})
	return name, err
}

func withDraft(near, path string, fill func(string) error, place func(draft string, hashes map[string]string) error) error {
	draft, err := os.MkdirTemp(near, ".mpitrace-*")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer removeDraft(draft)
	hashes := make(map[string]string)
	err = untilInterrupted(func() error {
		if err := fill(draft); err != nil {
			return err
		}
		entries, err := os.ReadDir(draft)
		for _, entry := range entries {
			if hashes[entry.Name()], err = syncAndHash(filepath.Join(draft, entry.Name())); err != nil {
				break
			}
		}
		return err
	})
	if failed, ok := errors.AsType[*fs.PathError](err); ok && within(failed.Path, draft) {
		return fmt.Errorf("cannot write %s: %w", path, failed.Err)
	} else if err != nil {
		return err
	}
	return place(draft, hashes)
}

// removeDraft first takes the draft's name away, since an interrupted export is still adding files.
func removeDraft(draft string) {
	if os.Rename(draft, draft+"-gone") == nil {
		draft += "-gone"
	}
	_ = os.RemoveAll(draft)
}

func install(draft, path string, hashes map[string]string) error {
	if !exists(path) {
		if err := writeManifest(draft, hashes); err != nil {
			return err
		}
		return parts.Move(draft, path)
	}
	manifest := readManifest(path)
	for name := range hashes {
		if err := checkUnchanged(filepath.Join(path, name), manifest[name], hashes[name]); err != nil {
			return err
		}
	}
	for name := range hashes {
		old := filepath.Join(path, name)
		if info, err := os.Lstat(old); err == nil && info.IsDir() { // a rename replaces only files
			if err := os.Rename(old, filepath.Join(draft, ".old-"+name)); err != nil {
				return err
			}
		}
		if err := os.Rename(filepath.Join(draft, name), old); err != nil {
			return err
		}
	}
	maps.Copy(manifest, hashes)
	return writeManifest(path, manifest)
}

// checkUnchanged fails if path holds anything but what was written there, or what is about to be. The
// latter is left by an export that was killed before it could note the hash.
func checkUnchanged(path, written, coming string) error {
	if !exists(path) {
		return nil
	}
	if hash, err := syncAndHash(path); err != nil || hash != written && hash != coming {
		return fmt.Errorf("won't replace %s: %w", path, errNotOurs)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// readManifest takes a missing or damaged manifest for an empty one, so that nothing is replaced.
func readManifest(dir string) map[string]string {
	var hashes map[string]string
	content, _ := os.ReadFile(filepath.Join(dir, manifestName))
	if json.Unmarshal(content, &hashes) != nil || hashes == nil {
		return make(map[string]string)
	}
	return hashes
}

func writeManifest(dir string, hashes map[string]string) error {
	return parts.WriteAtomically(filepath.Join(dir, manifestName), func(w io.Writer) error { return json.NewEncoder(w).Encode(hashes) })
}

// syncAndHash brings a file or a tree of files to the disk, and sums up its names and contents.
func syncAndHash(root string) (string, error) {
	hash := sha256.New()
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		fmt.Fprintf(hash, "%q %v\n", path[len(root):], entry.Type())
		if !entry.Type().IsRegular() {
			return nil
		}
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		_, err = io.Copy(hash, f)
		return errors.Join(err, f.Sync(), f.Close())
	})
	return hex.EncodeToString(hash.Sum(nil)), err
}
