package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"syscall"

	"mpitrace/internal/present/words"
)

const maxConfFile = 64 << 10

// An entry is one setting of a configuration file.
type entry struct {
	line       int
	key, value string // the key is a flag's name
	bare       bool   // it has no "=", as a switch may
}

var (
	// A key may be copied from a command line or a job script: --stall-after, export MPITRACE_STALL_AFTER.
	entryLine = regexp.MustCompile(`(?i)^(?:export\s+)?(?:--|mpitrace_)?([a-z][\w-]*)\s*(?:(=)\s*(.*)|\s#.*)?$`)
	// beforeComment ends at a # that begins a word outside quotes, as a shell's comment does.
	beforeComment = regexp.MustCompile(`^((?:"[^"]*"|'[^']*'|[^"'])*?\s|)#`)
	quotedValue   = regexp.MustCompile(`^(?:"([^"]*)"|'([^']*)')$`)
)

// readConfFile returns a file's entries, and an error for each line that is none. A file that
// can't be reached has neither: a home folder may be missing, or another user's.
func readConfFile(path string, mustOwn bool) (entries []entry, problems []error) {
	if !reachable(path) {
		return nil, nil
	}
	text, err := readSmallText(path, mustOwn)
	if err != nil {
		return nil, []error{err}
	}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "", "\u00a0", " ").Replace(text), "\n") {
		line = strings.TrimSpace(line)
		match := entryLine.FindStringSubmatch(line)
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case match == nil:
			problems = append(problems, fmt.Errorf("%s:%d: want key = value", path, i+1))
		default:
			key := strings.ReplaceAll(strings.ToLower(match[1]), "_", "-")
			entries = append(entries, entry{line: i + 1, key: key, value: plainValue(match[3]), bare: match[2] == ""})
		}
	}
	return entries, problems
}

func reachable(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func readSmallText(path string, mustOwn bool) (string, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return "", errors.Join(err, fmt.Errorf("%s is a folder, pipe or device", path))
	}
	// Where HOME is /tmp, anybody could leave a command there for on-stall.
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); mustOwn && owner != 0 && owner != os.Geteuid() {
		return "", fmt.Errorf("%s belongs to another user: set XDG_CONFIG_HOME to a folder of your own", path)
	}
	text, err := io.ReadAll(io.LimitReader(file, maxConfFile+1))
	switch {
	case err != nil:
		return "", err
	case len(text) > maxConfFile:
		return "", fmt.Errorf("%s is larger than %s", path, words.Size(maxConfFile))
	case bytes.IndexByte(text, 0) >= 0:
		return "", fmt.Errorf("%s is UTF-16, or no text: save it as UTF-8", path)
	}
	return string(text), nil
}

// plainValue drops a comment behind a value, and quotes around it.
func plainValue(text string) string {
	if match := beforeComment.FindStringSubmatch(text); match != nil {
		text = strings.TrimSpace(match[1])
	}
	if match := quotedValue.FindStringSubmatch(text); match != nil {
		return match[1] + match[2]
	}
	return text
}
