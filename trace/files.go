package trace

import (
	"path"
	"regexp"
	"strings"
)

// FileUse is what a rank's counters of reads and writes rose by while samples found it at one file.
// So the counts are estimates, and their ratios are better than their sums.
type FileUse struct {
	Path         string `json:"path"` // as the File of samples
	FileSystem   string `json:"file_system,omitempty"`
	Reads        uint64 `json:"reads,omitempty"`
	ReadBytes    uint64 `json:"read_bytes,omitempty"`
	Writes       uint64 `json:"writes,omitempty"`
	WrittenBytes uint64 `json:"written_bytes,omitempty"`
	// Sleeps counts the times that the thread slept meanwhile.
	Sleeps uint64 `json:"sleeps,omitempty"`
	// Synchronous says that it was opened with O_SYNC or O_DSYNC.
	Synchronous bool `json:"synchronous,omitempty"`
}

var digits = regexp.MustCompile(`[0-9*]+`)

// FileSeries is the name that numbered files share: /run/out_*.h5 for /run/out_0017.h5.
func FileSeries(file string) string {
	folder, name := path.Split(file)
	extension := path.Ext(name)
	if strings.IndexAny(extension, "0123456789") == 1 {
		extension = ""
	}
	return folder + digits.ReplaceAllString(strings.TrimSuffix(name, extension), "*") + extension
}
