// Package layout names and finds the files of a recording. To read one, use package trace.
//
// Each agent has a subfolder of its own, so no two processes ever write one file:
//
//	run.trace.parts/
//	  run                      the Run record
//	  summary                  of each job, replaced by rename
//	  JOB.HOST.PART/
//	    pulse, state           replaced by rename
//	    frozen-pulse, -state   the two as they were before a kill
//	    history-000001, ...    segments, appended to and dropped whole
//	    spare-pulse, -state    space held back for a full disk
//
// All but the spares are files of chunks, which package trace reads.
package layout

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

// Suffix makes the name of a parts folder from that of its trace.
const Suffix = ".parts"

// These make the names of the files that lie beside a trace in a spool.
const (
	SummarySuffix = ".summary" // for the spool's group
	OutputSuffix  = ".output"  // the kept output of a trace that the group may read
)

// Magic begins a file of chunks, of any version.
const Magic = "\x89MPITRACE\r\n\x1a\n\x00"

// The names of files in a parts folder.
const (
	RunFile       = "run"
	SummaryFile   = "summary"
	PulseFile     = "pulse"
	StateFile     = "state"
	FrozenPrefix  = "frozen-"
	HistoryPrefix = "history-"
	SparePrefix   = "spare-"
)

var (
	segmentName = regexp.MustCompile(`^` + HistoryPrefix + `\d{6,}$`)
	stateName   = regexp.MustCompile(`^(frozen-|spare-|new-)?(state|pulse)$`)
)

// IsSegment reports whether a name is that of a segment of history.
func IsSegment(name string) bool { return segmentName.MatchString(name) }

// IsPartFile reports whether an agent writes files of this name. Any other is the user's.
func IsPartFile(name string) bool { return IsSegment(name) || stateName.MatchString(name) }

// IsTraceFile reports whether a file begins like a trace of any version. A user's script named "run" does not.
func IsTraceFile(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false // opening a job's pipe would wake its writer
	}
	data, err := readStart(path)
	return err == nil && strings.HasPrefix(string(data), Magic)
}

// FolderName is JOB.HOST.PART, of characters that are safe in any file system and shell.
func FolderName(job, host string, part uint64) string {
	return fmt.Sprintf("%s.%s.%016x", SafeName(job), SafeName(host), part)
}

// SafeName is the name of a job or host as FolderName has it.
func SafeName(name string) string {
	const maxLength = 64
	name = strings.Map(func(r rune) rune {
		if r == '-' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' {
			return r
		}
		return '_'
	}, strings.TrimLeft(name, "-"))
	if name == "" {
		return "_"
	}
	return name[:min(len(name), maxLength)]
}

// IsPartName reports whether FolderName may have returned a name.
func IsPartName(folder string) bool {
	fields := strings.Split(folder, ".")
	if len(fields) != 3 || len(fields[2]) != 16 {
		return false
	}
	_, err := strconv.ParseUint(fields[2], 16, 64)
	return err == nil
}

// PartFolders returns the folders of the parts in dir.
func PartFolders(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var folders []string
	for _, entry := range entries {
		if IsPartName(entry.Name()) && entry.IsDir() {
			folders = append(folders, filepath.Join(dir, entry.Name()))
		}
	}
	return folders, err
}

// ReadPulse returns the content of the pulse in a part's folder.
func ReadPulse(folder string) ([]byte, error) { return readStart(filepath.Join(folder, PulseFile)) }

// readStart reads as much of a file as a pulse can take.
func readStart(path string) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, min(info.Size(), 4096))
	_, err = io.ReadFull(f, data)
	return data, err
}
