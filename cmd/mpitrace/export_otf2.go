package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mpitrace/export"
	"mpitrace/export/otf2"
)

// otf2Format writes the archive of a name. In a folder of its own that is "traces", as Score-P has it.
func otf2Format(name string) format {
	return format{
		name: "otf2", suffix: "-otf2", opens: name + otf2.Suffix, about: "a folder with every call and message, for Vampir, ViTE and Scalasca",
		fill: func(dir string, source export.Source) ([]string, error) { return otf2.Write(dir, name, source) },
	}
}

// placeArchive takes "-o NAME.otf2" for the file that readers open, and so writes into its folder.
func (e *exporter) placeArchive(f format) format {
	folder, file := filepath.Split(e.output)
	name, isAnchor := strings.CutSuffix(file, otf2.Suffix)
	if info, err := os.Stat(e.output); !isAnchor || slices.Contains([]string{"", ".", ".."}, name) || err == nil && info.IsDir() {
		return f
	}
	e.output = filepath.Clean(folder)
	return otf2Format(name)
}
