package trace

import (
	"encoding/json"
	"strings"
)

// MaxOutput bounds the bytes of all of a Run's Outputs together.
const MaxOutput = 16 << 10

// Output is the end of what a job that failed or hung wrote to stdout and stderr.
type Output struct {
	Job  string  `json:"job"`
	Text Private `json:"text"`
}

// Private is text that may hold secrets. Only the trace's own encoding has it.
type Private []byte

func (Private) String() string { return "[withheld]" }

// MarshalJSON keeps the text from JSON.
func (p Private) MarshalJSON() ([]byte, error) { return json.Marshal(p.String()) }

// The values of Run.NoOutput.
const (
	OutputOff      = "off"        // by --keep-output
	OutputNotAFile = "not-a-file" // it went to a pipe or a terminal
)

// OutputOf returns the kept lines of a job. They are safe for a terminal, but may hold secrets.
// The Run may be nil.
func (r *Run) OutputOf(job string) (lines []string) {
	if r == nil {
		return nil
	}
	for _, output := range r.Outputs {
		if output.Job == job {
			for line := range strings.Lines(string(output.Text[max(len(output.Text)-MaxOutput, 0):])) {
				lines = append(lines, defused(strings.TrimSuffix(line, "\n")))
			}
			break
		}
	}
	return lines
}
