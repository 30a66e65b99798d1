package launch

import (
	"io/fs"
	"os"
	"path/filepath"

	"mpitrace/trace/layout"
)

// earlierFiles are what had a trace's name, and that of its parts, before a claim moved them aside.
type earlierFiles map[string]fs.FileInfo

func noteEarlier(output string) earlierFiles {
	earlier := earlierFiles{}
	for _, path := range []string{output, output + layout.Suffix} {
		if info, err := os.Lstat(path); err == nil {
			earlier[path] = info
		}
	}
	return earlier
}

// moveBack gives them their names again, after a recording that never began.
func (e earlierFiles) moveBack() {
	for path, earlier := range e {
		entries, _ := os.ReadDir(filepath.Dir(path))
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && os.SameFile(info, earlier) && !exists(path) {
				_ = os.Rename(filepath.Join(filepath.Dir(path), entry.Name()), path) // or it keeps its number
			}
		}
	}
}
