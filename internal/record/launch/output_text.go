package launch

import (
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	longestLine = 2 << 10
	ownPrefix   = "mpitrace: "
)

// ownLines remembers what mpitrace says, which lands among the job's output.
type ownLines struct {
	to    io.Writer
	mutex sync.Mutex
	lines map[string]bool
}

func (o *ownLines) Write(text []byte) (int, error) {
	o.mutex.Lock()
	if o.lines == nil {
		o.lines = map[string]bool{}
	}
	for line := range strings.SplitSeq(string(text), "\n") {
		o.lines[line] = true
	}
	o.mutex.Unlock()
	return o.to.Write(text)
}

// without returns the part of a line that is the job's. Ranks and agents use the prefix too.
func (o *ownLines) without(line string) string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.lines[line] || strings.HasPrefix(line, ownPrefix) {
		return ""
	}
	if at := strings.LastIndex(line, ownPrefix); at > 0 && o.lines[line[at:]] {
		return line[:at] // the job had not ended its line
	}
	return line
}

// unseen matches colours and cursor movements, and the hole that truncation leaves in a file.
var unseen = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]|\x00+`)

// jobLines returns the job's lines as a terminal would have left them, less the blank ones.
func jobLines(data []byte, own *ownLines) (lines []string) {
	for line := range strings.SplitSeq(unseen.ReplaceAllString(string(data), ""), "\n") {
		line = strings.TrimRight(own.without(line), " \t\r")
		line = line[strings.LastIndexByte(line, '\r')+1:]
		if line = strings.ReplaceAll(line, "\t", "    "); len(line) > longestLine {
			line = line[:longestLine/2] + " … " + line[len(line)-longestLine/2:]
		}
		if line != "" {
			lines = append(lines, strings.ToValidUTF8(line, "?")+"\n")
		}
	}
	return lines
}

// lastLines joins the ends of several files within a size. What one leaves of its share goes to the others.
func lastLines(files [][]string, most int) (text []byte) {
	whole := 0
	for _, lines := range files {
		whole += len(strings.Join(lines, ""))
	}
	for i, lines := range files {
		whole -= len(strings.Join(lines, ""))
		room := most - len(text)
		room = max(room/(len(files)-i), room-whole)
		first := len(lines)
		for n, line := range slices.Backward(lines) {
			if room -= len(line); room < 0 {
				break
			}
			first = n
		}
		text = append(text, strings.Join(lines[first:], "")...)
	}
	return text
}
