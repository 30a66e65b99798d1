package term

import (
	"fmt"
	"io"
	"time"
)

// Progress shows how far long work has come, on one line of a terminal. Elsewhere, and for work
// that ends within a moment, it shows nothing. It is not safe for concurrent use.
type Progress struct {
	w     io.Writer
	label string
	next  time.Time
	shown bool
}

// NewProgress starts the clock on work with a label such as "reading run.trace".
func NewProgress(w io.Writer, label string) *Progress {
	if !IsTerminal(w) {
		w = io.Discard
	}
	return &Progress{w: w, label: Safe(label), next: time.Now().Add(500 * time.Millisecond)}
}

// Update says that done of total units are finished.
func (p *Progress) Update(done, total int64) {
	if now := time.Now(); now.After(p.next) && total > 0 {
		p.next, p.shown = now.Add(100*time.Millisecond), true
		_, _ = fmt.Fprintf(p.w, "\r%s: %d%%\x1b[K", p.label, min(100*done/total, 100))
	}
}

// Done clears the line.
func (p *Progress) Done() {
	if p.shown {
		p.shown = false
		_, _ = io.WriteString(p.w, "\r\x1b[K")
	}
}
