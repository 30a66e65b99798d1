// Package term writes to terminals: text that can't control them, colour, and progress.
package term

import (
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// Safe spells out control characters, such as "\x1b" and "\n", and those that reorder text.
// Everything that comes from a trace passes through it on its way to a terminal.
func Safe(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

// IsTerminal reports whether w is a terminal that can move its cursor.
func IsTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

// Size returns the columns and rows of a terminal, or zeros when w is none.
func Size(w io.Writer) (columns, rows int) {
	if f, ok := w.(*os.File); ok {
		if columns, rows, err := term.GetSize(int(f.Fd())); err == nil {
			return columns, rows
		}
	}
	return 0, 0
}

// Color is a way to set text off.
type Color string

// The colours, as parameters of the terminal's escape sequence.
const (
	Plain  Color = ""
	Bold   Color = "1"
	Dim    Color = "2"
	Red    Color = "1;31"
	Green  Color = "1;32"
	Yellow Color = "1;33"
)

// Style is how text is written to one place. The zero Style has no colour and never wraps.
type Style struct {
	Colored bool
	Columns int
}

// StyleOf gives colour to a terminal, unless NO_COLOR is set.
func StyleOf(w io.Writer) Style {
	columns, _ := Size(w)
	return Style{Colored: IsTerminal(w) && os.Getenv("NO_COLOR") == "", Columns: columns}
}

// Paint colours text that is already Safe.
func (s Style) Paint(color Color, text string) string {
	if !s.Colored || color == Plain {
		return text
	}
	return "\x1b[" + string(color) + "m" + text + "\x1b[0m"
}

// Clip cuts text to a number of characters, and marks the cut.
func Clip(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:max(width-1, 0)]) + "…"
	}
	return text
}
